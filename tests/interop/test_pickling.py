"""Pickles, read back here and in a process that has no compiler, no sources and a cache of its own."""

import copy
import os
import pickle
import subprocess
import sys
import threading

import cloudpickle
import numpy as np
import pytest

import opsmith as mx

pytestmark = pytest.mark.usefixtures("operators")

A = np.arange(6, dtype=np.float32).reshape(2, 3)

SCALE = """
#include "mxnet/lib_api.h"
REGISTER_OP(pickled_scale).input("data").forward([](auto call) { call.output(0)[0] = FACTOR; });
mxnet::ext::MXReturnValue initialize(int) { return mxnet::ext::MX_SUCCESS; }
"""


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def elsewhere(tmp_path):
    """Evaluates an expression in a bare process, with the given values sent by plain pickle."""

    def evaluate(expression, **values):
        code = (
            "import pickle, sys, opsmith as mx; globals().update(pickle.load(sys.stdin.buffer));"
            f"pickle.dump({expression}, sys.stdout.buffer)"
        )
        bare = os.environ | {"PATH": "", "CXX": "false", "OPSMITH_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-W", "error", "-c", code]
        result = subprocess.run(
            command, input=pickle.dumps(values), capture_output=True, env=bare, cwd=tmp_path
        )
        assert result.returncode == 0, result.stderr.decode()
        return pickle.loads(result.stdout)

    return evaluate


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("stype", ["default", "csr", "row_sparse"])
@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "int64"])
def test_arrays(protocol, stype, dtype):
    array = pickle.loads(pickle.dumps(mx.nd.array(A, mx.cpu(1), dtype).tostype(stype), protocol))
    assert (array.stype, array.context) == (stype, mx.cpu(1))
    np.testing.assert_array_equal(array.asnumpy(), A.astype(dtype), strict=True)


@pytest.mark.parametrize("shape", [(), (0, 2), (2,)])
def test_a_borrowed_read_only_array_arrives_as_an_ordinary_one(shape):
    values = np.broadcast_to(np.ones(shape), shape)
    array = round_trip(mx.nd.from_dlpack(values))
    array += 1
    np.testing.assert_array_equal(array.asnumpy(), np.asarray(values + 1), strict=True)


def test_functions_of_every_provider(elsewhere):
    results = elsewhere(
        "[gemm(a, a.T), triple(a), clip(a, 1, 2), dot(a, a.T), custom(a, op_type='bridged_cube'),"
        " symbolic(mx.sym.var('x')).eval(x=a)[0], mx.nd.my_gemm(a, a.T)]",
        a=mx.nd.array(A),
        gemm=mx.nd.my_gemm,
        triple=mx.nd.bridged_triple,
        clip=mx.nd.clip,
        dot=mx.nd.dot,
        custom=mx.nd.Custom,
        symbolic=mx.sym.bridged_triple,
    )
    expected = [A @ A.T, 3 * A, A.clip(1, 2), A @ A.T, A**3, 3 * A, A @ A.T]
    np.testing.assert_equal([result.asnumpy() for result in results], expected)


def test_a_symbol_with_operators_of_every_provider(elsewhere):
    x = mx.sym.var("x", shape=(2, 3), lr_mult=2)
    cube = mx.sym.Custom(mx.sym.bridged_triple(x, attr={"note": "é"}), op_type="bridged_cube")
    symbol = mx.sym.Group([mx.sym.my_gemm(cube, mx.sym.transpose(x)), mx.sym.split(x, num_outputs=3)[2]])
    outputs, returned = elsewhere("[symbol.eval(x=a), symbol]", symbol=symbol, a=mx.nd.array(A))
    for results in (outputs, returned.eval(x=mx.nd.array(A))):
        np.testing.assert_equal([array.asnumpy() for array in results], [(3 * A) ** 3 @ A.T, A[:, 2:]])
    assert returned.tojson() == symbol.tojson()


def test_partitioned_symbols(example, elsewhere):
    example("subgraph")

    @mx.subgraph.register_partitioner("pickled_backend")
    class Everything(mx.subgraph.Partitioner):
        def supports(self, node):
            return True

    x = mx.sym.var("x", shape=A.shape)
    symbol = mx.sym.bridged_triple(mx.sym.relu(x + x)) + 1
    partitioned = [symbol.optimize_for(backend) for backend in ("openvino", "fuse", "pickled_backend")]
    assert all("subgraphs" in each.tojson() for each in partitioned)
    answers = elsewhere(
        "[(s.eval(x=a)[0], s.tojson()) for s in symbols]", symbols=partitioned, a=mx.nd.array(A)
    )
    for (result, text), original in zip(answers, partitioned, strict=True):
        np.testing.assert_array_equal(result.asnumpy(), 3 * 2 * A + 1)
        assert text == original.tojson()


def test_a_graph_deeper_than_the_stack_with_shared_nodes():
    symbol = mx.sym.var("x")
    for _ in range(3 * sys.getrecursionlimit()):
        symbol = mx.sym.maximum(symbol, symbol)
    assert round_trip(symbol).tojson() == symbol.tojson()


def test_a_library_travels_once_in_a_pickle(example):
    size = example("gemm").path.stat().st_size
    x = mx.sym.var("x")
    pickled = pickle.dumps([mx.nd.my_gemm, mx.sym.state_gemm, mx.sym.my_gemm(mx.sym.my_gemm(x, x), x)])
    assert size < len(pickled) < size + 2000
    assert len(pickle.dumps(mx.nd.dot)) < 200


def test_each_version_of_a_library_keeps_its_code(tmp_path, elsewhere):
    source, file = tmp_path / "scale.cc", tmp_path / "libscale.so"
    functions = []
    for factor in (2, 3):
        source.write_text(SCALE.replace("FACTOR", str(factor)))
        file.write_bytes(mx.library.build(source).read_bytes())
        mx.library.load(file, verbose=False)
        functions.append(mx.nd.pickled_scale)
    one = mx.nd.ones(1)

    assert float(round_trip(functions[0])(one)) == 2
    assert float(mx.nd.pickled_scale(one)) == 3

    # What was loaded in the other process keeps its name there.
    expression = (
        "[mx.library.load(file, False).path, float(pickle.loads(old)(x)), float(mx.nd.pickled_scale(x))]"
    )
    assert elsewhere(expression, file=file, old=pickle.dumps(functions[0]), x=one) == [file, 2, 3]

    file.unlink()
    assert elsewhere("[float(f(x)) for f in (*fs, mx.nd.pickled_scale)]", fs=functions, x=one) == [2, 3, 3]


def test_the_version_that_arrived_last_has_the_name_whichever_way_it_came(tmp_path, elsewhere):
    source, versions = tmp_path / "scale.cc", []
    for factor in (0, 1):
        source.write_text(SCALE.replace("FACTOR", str(factor)).replace("pickled_", "relayed_"))
        versions.append(pickle.dumps(mx.library.load(mx.library.build(source), verbose=False)))
    versions[0] = elsewhere("pickle.dumps(pickle.loads(version))", version=versions[0])
    expression = "[pickle.loads(v) and float(mx.nd.relayed_scale(mx.nd.ones(1))) for v in versions]"
    assert elsewhere(expression, versions=[*versions, versions[0]]) == [0, 1, 0]


def test_a_symbol_keeps_the_python_class_that_it_was_made_with(python_operator, elsewhere):
    symbols = []
    for factor in (2, 3):
        python_operator("pickled_versions", lambda x, factor=factor: factor * x)
        symbols.append(mx.sym.Custom(mx.sym.var("x"), op_type="pickled_versions"))
    assert elsewhere("[float(s.eval(x=mx.nd.ones(1))[0]) for s in symbols]", symbols=symbols) == [2, 3]


def test_python_operators_that_cannot_travel_or_that_mention_custom(python_operator, elsewhere):
    lock, custom = threading.Lock(), mx.nd.Custom
    python_operator("pickled_locked", lambda x: x * lock.locked())
    python_operator("pickled_nested", lambda x: custom(x, op_type="bridged_cube").asnumpy() + 1)
    assert elsewhere("float(f(mx.nd.full(1, 2), op_type='pickled_nested'))", f=mx.nd.Custom) == 9
    with pytest.raises(TypeError, match="lock"):
        pickle.dumps(mx.sym.Custom(mx.sym.var("x"), op_type="pickled_locked"))


def test_other_picklers_and_copies():
    for duplicate in (copy.copy, copy.deepcopy, lambda value: pickle.loads(cloudpickle.dumps(value))):
        np.testing.assert_array_equal(duplicate(mx.nd.bridged_triple)(A).asnumpy(), 3 * A)
        assert duplicate(mx.sym.rms_norm)(name="n").list_arguments() == ["n_data", "n_gamma"]
