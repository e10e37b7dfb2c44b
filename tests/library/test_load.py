import shutil
import subprocess

import numpy as np
import pytest

import opsmith as mx
from opsmith._ops import registry
from opsmith.library import build, load

ZERO = mx.nd.zeros(1)


@pytest.mark.parametrize("name", ["my_gemm", "state_gemm"])
@pytest.mark.parametrize("sizes", [(2, 3, 4), (1, 7, 1), (0, 2, 3), (2, 0, 3)])
def test_the_gemm_example(example, name, sizes):
    assert example("gemm").operators == ("my_gemm", "state_gemm")
    m, k, n = sizes
    a, b, dc = (np.random.default_rng(0).normal(size=shape) for shape in ((m, k), (k, n), (m, n)))
    symbol = getattr(mx.sym, name)(mx.sym.var("a"), mx.sym.var("b"))
    mx.test_utils.check_symbolic_forward(symbol, [a, b], [a @ b])
    for request in ("write", "add", "null"):
        mx.test_utils.check_symbolic_backward(symbol, [a, b], [dc], [dc @ b.T, a.T @ dc], grad_req=request)


def test_loading_again_is_harmless(write_operator, capsys):
    path = build(write_operator(1, "twice"))
    assert load(path) is load(str(path), verbose=False)
    assert capsys.readouterr().out == "Loaded libfill.so: twice\n"
    assert "twice" in dir(mx.nd)
    assert mx.nd.twice(ZERO).asscalar() == mx.nd.op.twice(ZERO).asscalar() == 1


def test_a_file_copied_over_gives_the_new_code_and_old_executors_keep_the_old(write_operator, tmp_path):
    versions = {value: build(write_operator(value, "versioned")) for value in (1, 2, 3)}
    path = tmp_path / "libversioned.so"
    executors = []
    for value in (1, 2, 3, 1, 2):
        shutil.copyfile(versions[value], path)  # in place, as cp does
        load(path, verbose=False)
        assert mx.nd.versioned(ZERO).asscalar() == value
        executors.append(mx.sym.versioned().bind(mx.cpu(), [ZERO]))
    assert [executor.forward()[0].asscalar() for executor in executors] == [1, 2, 3, 1, 2]


def test_a_new_version_does_not_inherit_the_old_ones_statics(write_operator, tmp_path):
    for value in (1, 2):
        prelude = f"inline float& constant() {{ static float value = {value}; return value; }}"
        source = write_operator("constant()", "with_static", prelude=prelude)
        command = [
            "c++",
            "-shared",
            "-fPIC",
            f"-I{mx.library.include_dir()}",
            source,
            "-o",
            tmp_path / "plain.so",
        ]
        subprocess.run(command, check=True)
        load(tmp_path / "plain.so", verbose=False)
        assert mx.nd.with_static(ZERO).asscalar() == value


def test_an_operator_dropped_from_a_library_goes_away(write_operator):
    load(build(write_operator(1, "stays", "leaves")), verbose=False)
    assert mx.nd.leaves(ZERO).asscalar() == 1
    load(build(write_operator(2, "stays")), verbose=False)
    assert not hasattr(mx.nd, "leaves")


@pytest.mark.parametrize(("folder", "name"), [(".", "beside"), ("../bundled", "bundled")])
def test_dependencies_near_the_library_are_found(write_operator, tmp_path, folder, name):
    home = tmp_path / "package"
    home.mkdir()
    (home / folder).mkdir(exist_ok=True)
    helper = ["c++", "-shared", "-fPIC", "-xc", "-", "-o", home / folder / f"lib{name}.so"]
    subprocess.run(helper, input=b"int answer(void) { return 42; }", check=True)
    source = write_operator("answer()", f"needs_{name}", prelude='extern "C" int answer();')
    shutil.copy(
        build(source, flags=[f"-L{home / folder}", f"-l{name}", f"-Wl,-rpath,$ORIGIN/{folder}"]),
        home / "op.so",
    )
    load(home / "op.so", verbose=False)
    assert getattr(mx.nd, f"needs_{name}")(ZERO).asscalar() == 42


def test_replacing_another_librarys_operator_warns(write_operator):
    load(build(write_operator(1, "contested", file="first.cc")), verbose=False)
    with pytest.warns(UserWarning, match="libsecond.so replaces the operator contested of libfirst.so"):
        load(build(write_operator(2, "contested", file="second.cc")), verbose=False)
    assert mx.nd.contested(ZERO).asscalar() == 2


def test_replacing_a_built_in_warns_and_leaves_arithmetic_alone(write_operator):
    with pytest.warns(UserWarning, match="replaces the built-in operator square"):
        load(build(write_operator(5, "square")), verbose=False)
    try:
        assert (mx.nd.square(ZERO).asscalar(), ZERO.square().asscalar()) == (5, 0)
    finally:
        registry.unregister("square")
    assert mx.nd.square(ZERO).asscalar() == 0


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ("REGISTER_OP(incomplete);", "incomplete was registered without"),
        ('mxnet::ext::MXReturnValue initialize(int) { MX_ERROR_MSG << "too old"; return {}; }', "too old"),
        ('REGISTER_OP(innocent).input("data").forward([](auto) {});', "innocent twice"),
        ('extern "C" int missing(); int uses() { return missing(); }', "undefined symbol: missing"),
    ],
)
def test_a_failed_load_registers_nothing(write_operator, flaw, message):
    with pytest.raises(mx.MXNetError, match=f"(?s)cannot load .*libfill.so: .*{message}"):
        load(build(write_operator(1, "innocent", prelude=flaw)))
    assert not hasattr(mx.nd, "innocent")


@pytest.mark.parametrize("is_copied", [False, True])
def test_the_loaders_error_names_the_file_once(write_operator, tmp_path, is_copied):
    path = build(write_operator("absent()", "unresolved", prelude='extern "C" int absent();'))
    if is_copied:
        path = shutil.copy(path, tmp_path)
    with pytest.raises(mx.MXNetError) as raised:
        load(path)
    assert str(raised.value) == f"cannot load {path}: undefined symbol: absent"
