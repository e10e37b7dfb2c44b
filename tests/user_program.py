"""A user's program, which `mypy --strict` must accept. It is only type-checked, and never run."""

from pathlib import Path
from typing import assert_type

import numpy as np
import numpy.typing as npt

import opsmith as mx
from opsmith.ndarray import NDArray
from opsmith.symbol import Symbol


def layer(x: NDArray, weight: NDArray) -> NDArray:
    return mx.nd.relu(mx.nd.dot(x, weight) + 1)


def loaded(x: NDArray) -> NDArray:
    return mx.nd.contrib.quadratic(x, a=1)


def halves(x: NDArray) -> tuple[NDArray, NDArray]:
    left, right = mx.nd.split(x, num_outputs=2)
    return mx.nd.maximum(left, 0), mx.nd.power(2, right)


def arrays() -> npt.NDArray[np.float32]:
    with mx.cpu():
        x = mx.nd.array([[1, 2], [3, 4]], dtype="float64")
    x[0] = 2 * x[1] - mx.nd.random.normal(shape=2)
    x += np.float32(1)
    mx.nd.maximum(x, np.ones(2))
    print(x.tostype("csr").indptr, x.tostype("row_sparse").indices, float(x.sum()), np.from_dlpack(x))
    return np.asarray(x.reshape(-1).astype(np.float32))


def gradient(x: NDArray) -> NDArray:
    x.attach_grad()
    with mx.autograd.record():
        y = layer(x, x).sum()
    y.backward()
    print(x.grad.asnumpy(), x.grad is None)
    x -= 0.1 * x.grad
    return x.grad


def network() -> Symbol:
    return mx.sym.FullyConnected(mx.sym.maximum(mx.sym.var("x"), 0), num_hidden=2)


def run(symbol: Symbol) -> NDArray:
    _, shapes, _ = symbol.infer_shape(x=(1, 3))
    executor = symbol.simple_bind(mx.cpu(), x=shapes[0])
    executor.forward(is_train=True, x=np.ones((1, 3)))
    executor.backward()
    print(executor.grad_dict["x"].asnumpy(), executor.grad_arrays[0].shape)
    return executor.outputs[0]


def model(x: NDArray) -> NDArray:
    block = mx.gluon.SymbolBlock.imports("net-symbol.json", ["data"])
    block.initialize("xavier", force_reinit=True)
    block.load_parameters(Path("net-0000.params"), allow_missing=True)
    block.hybridize(static_alloc=True)
    return block(x)


def library(x: NDArray) -> bool:
    assert_type(mx.library.load(mx.library.build("ops.cc", flags=["-g"])).operators, tuple[str, ...])
    mx.interop.to_jax(mx.nd.my_gemm)(x, x)
    mx.interop.to_torch("my_gemm").registered_call(x, x)
    mx.test_utils.check_numeric_gradient(network(), [np.ones(2)], dtype=np.float64)
    try:
        return mx.check(mx.nd.my_gemm, x, x).ok
    except (mx.base.BuildError, mx.MXNetError):
        return False


class Double(mx.operator.CustomOp):
    def forward(
        self,
        is_train: bool,
        req: list[str],
        in_data: list[NDArray],
        out_data: list[NDArray],
        aux: list[NDArray],
    ) -> None:
        self.assign(out_data[0], req[0], in_data[0] * 2)


@mx.operator.register("double")
class DoubleProp(mx.operator.CustomOpProp):
    def infer_shape(self, in_shape: list[list[int]]) -> tuple[list[list[int]], ...]:
        return in_shape, [in_shape[0]], []


def mistakes(x: NDArray) -> None:
    """Strict mode reports an `ignore` that is not needed, so each of these must be caught."""
    mx.nd.relu(x).as_numpy()  # type: ignore[union-attr]
    mx.sym.relu(network()).asnumpy()  # type: ignore[attr-defined]
    mx.gluon.SymbolBlock.imports("net-symbol.json", "data").initialize(force=True)  # type: ignore[call-arg]
