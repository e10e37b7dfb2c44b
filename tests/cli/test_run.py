import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run(tmp_path):
    def run(text, *arguments, **variables):
        script = tmp_path / "my script.py"
        script.write_text(textwrap.dedent(text))
        command = [sys.executable, "-m", "opsmith", "run", script, *arguments]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    return run


def printed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_script_for_mxnet_runs_unchanged(run, example):
    script = """
        import sys
        import mxnet as mx
        from mxnet import autograd, gluon, init, nd
        from mxnet.base import _LIB, MXNetError, check_call
        from mxnet.gluon import nn
        from mxnet.gluon.data.vision import transforms
        import mxnet.contrib.onnx.import_model as unused

        print(mx.__version__, hasattr(nd, "my_gemm"))
        mx.library.load(sys.argv[1], verbose=False)
        a = nd.array([[1, 2]])
        a.attach_grad()
        with autograd.record():
            c = mx.nd.my_gemm(a, nd.array([[3], [4]]))
        c.backward()
        print(c.asscalar(), a.grad.asnumpy())
    """
    assert printed(run(script, example("gemm").path)) == ["1.9.1 False", "11.0 [[3. 4.]]"]


def test_every_spelling_of_an_import_gives_the_same_objects(run):
    script = """
        import mxnet.ndarray.sparse
        import mxnet.symbol as sym
        import opsmith
        from mxnet.base import MXNetError
        from mxnet.gluon.block import SymbolBlock
        from mxnet.ndarray import *
        from mxnet.ndarray.ndarray import NDArray as Array
        from mxnet.test_utils import assert_almost_equal
        from mxnet.visualization import plot_network

        assert mxnet.ndarray.sparse.csr_matrix is opsmith.nd.sparse.csr_matrix
        assert sym.Variable is mxnet.sym.Variable is opsmith.sym.Variable
        assert MXNetError is opsmith.MXNetError
        assert SymbolBlock is mxnet.gluon.nn.SymbolBlock is opsmith.gluon.SymbolBlock
        assert Array is NDArray is opsmith.nd.NDArray
        assert plot_network is opsmith.viz.plot_network
        assert mxnet.nd.linalg.gemm2 is opsmith.nd.linalg.gemm2
        assert dir(mxnet.contrib.nd) == dir(opsmith.nd.contrib)
        assert not hasattr(mxnet, "kvstore") and not hasattr(opsmith, "contrib")
        print(relu(array([-1, 2])).asnumpy())
    """
    assert printed(run(script)) == ["[0. 2.]"]


def test_each_use_of_a_missing_part_says_which(run):
    uses = {
        "Trainer({}, 'sgd')": "mxnet.gluon.Trainer",
        "class Net(HybridBlock): pass": "mxnet.gluon.HybridBlock",
        "isinstance(1, HybridBlock)": "mxnet.gluon.HybridBlock",
        "nn.Dense(10)": "mxnet.gluon.nn.Dense",
        "npx.set_np()": "mxnet.npx.set_np",
        "mx.optimizer.SGD()": "mxnet.optimizer",
        "1 in numeric_types": "mxnet.base.numeric_types",
        "mx.nd.softmaxx": "mxnet.nd.softmaxx; did you mean 'softmax'?",
    }
    script = """
        import sys
        import mxnet as mx
        from mxnet import npx
        from mxnet.base import numeric_types
        from mxnet.gluon import HybridBlock, Trainer, nn

        for use in sys.argv[1:]:
            try:
                exec(use)
            except mx.MXNetError as error:
                print(str(error).splitlines()[0])
    """
    assert printed(run(script, *uses)) == [f"Opsmith does not offer {name}" for name in uses.values()]


def test_stand_ins_do_not_upset_tools_that_look_at_every_module(run):
    script = """
        import inspect, pickle
        from mxnet import kvstore, nd
        print(inspect.stack()[0].lineno, pickle.loads(pickle.dumps(nd.ones(2))).shape)
    """
    assert printed(run(script)) == ["4 (2,)"]


def test_it_runs_as_python_would_run_it(run, tmp_path):
    (tmp_path / "neighbour.py").write_text("from mxnet import nd")
    script = """
        import sys
        import neighbour
        print(__name__, sys.argv[1:], neighbour.nd.ones(1).asscalar())
        sys.exit(7)
    """
    done = run(script, "--help", "--", "a b")
    assert (done.returncode, done.stdout) == (7, "__main__ ['--help', '--', 'a b'] 1.0\n")


def test_an_error_shows_the_scripts_line(run):
    done = run("import mxnet as mx\nmx.io.NDArrayIter()")
    assert done.returncode == 1
    assert 'my script.py", line 2' in done.stderr
    assert "Coming from MXNet" in done.stderr


def test_an_installed_mxnet_is_passed_over_and_the_rest_of_the_path_kept(run, tmp_path):
    (tmp_path / "site/mxnet").mkdir(parents=True)
    (tmp_path / "site/mxnet/__init__.py").write_text("raise ImportError('needs an older NumPy')")
    (tmp_path / "site/other.py").write_text("answer = 42")
    done = run("import mxnet, other; print(mxnet.cpu(), other.answer)", PYTHONPATH=str(tmp_path / "site"))
    assert printed(done) == ["cpu(0) 42"]


def test_child_processes_get_it_too(run):
    script = """
        import multiprocessing
        import mxnet as mx

        def total(count):
            return float(mx.nd.ones(count).sum().asscalar())

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(total, [2, 3]))
    """
    assert printed(run(script)) == ["[2.0, 3.0]"]


def test_a_missing_script_is_named(tmp_path):
    command = [sys.executable, "-m", "opsmith", "run", tmp_path / "absent.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "absent.py' does not exist" in done.stderr
