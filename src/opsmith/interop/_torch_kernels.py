"""What PyTorch's dispatcher runs for an operator: on real tensors, and on fake ones without values."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint
from torch.utils.dlpack import from_dlpack, to_dlpack  # type: ignore[attr-defined]

from .._base import _core
from .._base.dtypes import dtype_name
from ..ndarray._dlpack import as_ndarray
from ._formulas import Values
from ._kernels import Kernels
from ._size_rules import Dims, find_rules
from ._torch_checkpoint import check_repeat

if TYPE_CHECKING:
    from ..ndarray import NDArray

Tensors = Sequence[torch.Tensor]
Size = int | torch.SymInt


def _dtype_code(kernels: Kernels, tensor: torch.Tensor) -> int:
    return kernels.dtype_code(str(tensor.dtype).removeprefix("torch."))


def _borrow(kernels: Kernels, tensor: torch.Tensor) -> "NDArray":
    """The tensor as an array, on the same memory where its layout allows."""
    _dtype_code(kernels, tensor)  # refuses one that we do not have
    if not tensor.is_cpu and not tensor.is_cuda:
        raise kernels.refusal(
            f"the device {tensor.device} is not supported; move the tensor to the CPU or CUDA"
        )
    if tensor.layout != torch.strided:
        raise kernels.refusal(f"the layout {tensor.layout} is not supported; use to_dense()")
    if tensor.is_cuda:  # the full protocol, in which each side's stream waits for the other's
        with torch.cuda.device(tensor.device):
            return as_ndarray(tensor.detach().contiguous())
    return _core.from_capsule(to_dlpack(tensor), None, legacy_is_read_only=True)


def _lend(arrays: "Sequence[NDArray]") -> list[torch.Tensor]:
    return [from_dlpack(array if array._device < 0 else _core.to_legacy_capsule(array)) for array in arrays]


def _as_prediction(outputs: "Sequence[NDArray]") -> list[int]:
    return [number for output in outputs for number in (output._dtype, *output.shape)]


def forward(kernels: Kernels, inputs: Tensors, expected: Sequence[int] | None) -> list[torch.Tensor]:
    """`expected` is what `predict` said, if a compiler has relied on that."""
    arrays = [_borrow(kernels, tensor) for tensor in inputs]
    outputs = kernels.forward(arrays)
    if not kernels.is_pure or kernels.op.training_matters:
        check_repeat(kernels, arrays, outputs)
    if expected is not None and list(expected) != _as_prediction(outputs):
        raise kernels.refusal(
            f"inputs of shapes {[tuple(tensor.shape) for tensor in inputs]} give "
            f"{', '.join(out._summary for out in outputs)}, which breaks the rule that its outputs followed "
            "when it was compiled; use torch.compile(dynamic=False), which compiles for each shape"
        )
    return _lend(outputs)


def backward(kernels: Kernels, tensors: Tensors, expected: None) -> list[torch.Tensor]:
    return _lend(kernels.backward([_borrow(kernels, tensor) for tensor in tensors]))


def predict(kernels: Kernels, inputs: Tensors) -> list[Size]:
    """For each output, the number of its dtype and then its sizes, in terms of the inputs' symbolic sizes.

    The list becomes an argument of the call. So it can be checked at run time, and PyTorch's cache on disk
    does not take a graph for an old one after the operator's inference has been edited.
    """
    dtypes = [_dtype_code(kernels, tensor) for tensor in inputs]

    def infer(shapes: Sequence[Dims]) -> list[Dims]:
        return [shape for shape, _ in kernels.infer(list(zip(shapes, dtypes, strict=True)))]

    shapes = _example_shapes(inputs)
    outputs = kernels.infer(list(zip(shapes, dtypes, strict=True)))
    if inputs and set(re.split(", | -> ", kernels.op.shape_rule)) == {"(...)"}:  # all arrays have one shape
        return [size for _, dtype in outputs for size in (dtype, *inputs[0].shape)]

    symbolic = {
        (index, axis): size
        for index, tensor in enumerate(inputs)
        for axis, size in enumerate(tensor.shape)
        if isinstance(size, torch.SymInt)
    }
    rules = find_rules(infer, shapes, list(symbolic))

    # Comparing a symbol, or making an int of it, tells PyTorch to compile again if the answer ever changes.
    point = []
    for first, *others in rules.variables:
        point.append(symbolic.pop(first))
        for axis in others:
            bool(symbolic.pop(axis) == point[-1])
    for size in symbolic.values():
        int(size)
    values = Values(point, torch.sym_min, torch.sym_max)
    expected: list[Size] = []
    for (_, dtype), formulas in zip(outputs, rules.outputs, strict=True):
        expected += [dtype, *(formula(values) for formula in formulas)]
    return expected


def _example_shapes(inputs: Tensors) -> list[Dims]:
    """The shapes of the call that is being traced, read without PyTorch taking them for fixed."""
    return [tuple(map(optimization_hint, tensor.shape)) for tensor in inputs]


def fake_forward(kernels: Kernels, inputs: Tensors, expected: Sequence[Size] | None) -> list[torch.Tensor]:
    # Without a prediction, nothing would check a rule at run time. So then every size is fixed.
    shapes = _example_shapes(inputs) if expected else [tuple(map(int, tensor.shape)) for tensor in inputs]
    dtypes = [_dtype_code(kernels, tensor) for tensor in inputs]
    device = inputs[0].device if inputs else "cpu"
    outputs = []
    for shape, dtype in kernels.infer(list(zip(shapes, dtypes, strict=True))):
        sizes: Sequence[Size] = shape
        if expected:
            sizes, expected = expected[1 : 1 + len(shape)], expected[1 + len(shape) :]
        outputs.append(torch.empty(sizes, dtype=getattr(torch, dtype_name(dtype)), device=device))
    return outputs


def fake_backward(kernels: Kernels, tensors: Tensors, expected: None) -> list[torch.Tensor]:
    inputs = tensors[kernels.op.output_count :][: kernels.op.input_count]
    return [tensor.new_empty(tensor.shape) for tensor in inputs]
