"""Binaries that neither header built, and binaries that must be refused."""

import numpy as np
import pytest

import opsmith as mx
from abi.plain import build_plain


def test_a_plain_c_library_with_dummy_tokens_runs(plain):
    total, _ = mx.nd.plain_add(mx.nd.array([[1, 2]]), mx.nd.array([[10, 20]]))
    np.testing.assert_array_equal(total.asnumpy(), [[11, 22]])


def test_the_library_is_told_that_it_runs_in_mxnet_1_9_1(plain):
    assert plain()["host version"] == 10901


def test_a_registration_is_read_once(plain):
    assert plain()["registrations read"] == 1


@pytest.mark.parametrize("version", [7, 10, 12])
def test_another_abi_version_is_refused_with_both_numbers_and_a_remedy(version, tmp_path):
    # Older versions lack entry points, and that must not be the complaint.
    library = build_plain(tmp_path, f"-DVERSION={version}", "-DOMIT_AN_ENTRY_POINT")
    with pytest.raises(mx.MXNetError, match=rf"libplain.so.*version {version} .*version 11.*`opsmith build`"):
        mx.library.load(library)


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("-DOMIT_AN_ENTRY_POINT", "_opCallInferSType"),
        ("-DINITIALIZE_RESULT=0", "initialize"),
        ("-DSHAPE_TOKEN=0", "plain_add was registered without setInferShape"),
    ],
)
def test_an_incomplete_library_is_refused_and_changes_nothing(flag, complaint, plain, tmp_path):
    before = mx.nd.plain_add
    with pytest.raises(mx.MXNetError, match=complaint):
        mx.library.load(build_plain(tmp_path, flag))
    assert mx.nd.plain_add is before


def test_prefixes_choose_the_namespace():
    x = mx.nd.ones(1)
    functions = [
        mx.nd.op.probe_times_seven,
        mx.nd.contrib.probe_times_seven,
        mx.nd._internal._probe_times_seven,
    ]
    assert [function(x).asscalar() for function in functions] == [7, 7, 7]
    assert mx.sym.contrib.probe_times_seven(mx.sym.var("x")).eval(x=x)[0].asscalar() == 7


def test_a_source_saved_in_latin_1_loads(tmp_path):
    source = tmp_path / "latin.cc"
    source.write_text(
        """#include "mxnet/lib_api.h"
        REGISTER_OP(latin_size).describe("Größe").input("data").forward([](auto call) {
          call.output(0)[0] = call.input(0).size();
        });""",
        encoding="latin-1",
    )
    mx.library.load(mx.library.build(source, flags=["-w"]), verbose=False)  # Clang warns of the encoding
    assert mx.nd.latin_size(mx.nd.zeros(1)).asscalar() == 1
    assert mx.nd.latin_size.__doc__.startswith("Gr\ufffd\ufffde")
