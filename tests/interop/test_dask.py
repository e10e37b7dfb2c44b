"""Operators on worker processes that have no compiler, and never see the file that was loaded here."""

import os
import shutil

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster

import opsmith as mx

pytestmark = pytest.mark.usefixtures("operators")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("worker_cache")


@pytest.fixture(scope="module")
def client(cache):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"PATH": "", "CXX": "false", "OPSMITH_CACHE_DIR": str(cache)},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_function_brings_its_library_to_each_worker(client, cache):
    assert set(client.run(shutil.which, "c++").values()) == {None}
    assert os.getpid() not in client.run(os.getpid).values()
    a = np.arange(4, dtype=np.float32).reshape(2, 2)
    for worker in client.nthreads():
        product = client.submit(mx.nd.my_gemm, mx.nd.array(a), a, workers=[worker], pure=False).result()
        np.testing.assert_array_equal(product.asnumpy(), a @ a)
    assert len(list(cache.rglob("libgemm_lib.so"))) > 0


def test_the_blocks_of_a_dask_array(client):
    x, gamma = np.random.default_rng(0).normal(size=(64, 4)), np.arange(4.0)
    rms_norm = mx.nd.rms_norm
    blocks = dask.array.from_array(x, chunks=(8, 4))
    result = blocks.map_blocks(lambda block: np.asarray(rms_norm(block, gamma, eps=0)), dtype=x.dtype)
    np.testing.assert_allclose(client.compute(result).result(), gamma * x / np.sqrt((x * x).mean(1))[:, None])


def test_gradients_of_a_symbol_on_workers(client):
    symbol = mx.sym.Custom(mx.sym.bridged_triple(mx.sym.var("x")), op_type="bridged_cube")

    def gradient(value, symbol):
        executor = symbol.simple_bind(mx.cpu(), x=(1,))
        executor.forward(is_train=True, x=mx.nd.full(1, value))
        executor.backward(mx.nd.ones(1))
        return executor.grad_dict["x"]

    gradients = client.gather(client.map(gradient, range(4), symbol=symbol))
    assert list(map(float, gradients)) == [81 * value**2 for value in range(4)]


def test_an_operators_error_comes_back(client):
    with pytest.raises(mx.MXNetError, match="my_gemm"):
        client.submit(mx.nd.my_gemm, mx.nd.ones((2, 3)), mx.nd.ones((2, 3))).result()
