"""The bridge to PyTorch: an operator's forward and backward become two operators of ``torch.library``."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

import torch
from torch._library.custom_ops import CustomOpDef
from torch.autograd.forward_ad import unpack_dual
from torch.fx.experimental.symbolic_shapes import guard_scalar

from . import _torch_kernels
from ._kernels import BridgedFunction, Kernels, bind, kernels_for
from ._torch_kernels import Size, Tensors

FRAMEWORK = "PyTorch"

Kernel = Callable[[Kernels, Tensors, Any], Tensors]  # the last argument is the prediction, or None

_lock = threading.Lock()
_names: set[str] = set()


def _as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def _as_result(tensors: Tensors) -> Any:
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def _define(
    label: str, suffix: str, input_count: int, output_count: int, real: Kernel, fake: Kernel
) -> CustomOpDef:
    """Add an operator to ``torch.library``. `fake` is its kernel for tensors that have no values."""
    name = label + suffix
    while name in _names:  # the attributes may give one operator several signatures
        name += "_"
    _names.add(name)

    def adapted(function: Kernel) -> Callable[..., Any]:
        def run(
            *tensors: torch.Tensor, attributes: str = "{}", expected: Sequence[Size] | None = None
        ) -> Any:
            return _as_result(function(kernels_for(FRAMEWORK, label, attributes), tensors, expected))

        return run

    parameters = [f"Tensor input{index}" for index in range(input_count)]
    parameters += ["*", 'str attributes="{}"', "SymInt[]? expected=None"]
    results = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    schema = f"({', '.join(parameters)}) -> {results}"
    operator = torch.library.custom_op(f"opsmith::{name}", adapted(real), mutates_args=(), schema=schema)
    operator.register_fake(adapted(fake))

    def loop(info: Any, axes: Sequence[int | None], *tensors: torch.Tensor, **keywords: Any) -> Any:
        # Nothing says which axis of an operator, if any, is a batch. So vmap has to loop.
        if info.batch_size == 0:  # no row to run, so infer from one: a sum over nothing has a row's shape
            row = [
                t if axis is None else t.sum(axis, dtype=t.dtype)
                for t, axis in zip(tensors, axes, strict=True)
            ]
            results = _as_tuple(adapted(fake)(*row, **keywords))
            return _as_result([result.new_empty(0, *result.shape) for result in results]), 0
        columns = [
            [tensor] * info.batch_size if axis is None else tensor.unbind(axis)
            for tensor, axis in zip(tensors, axes, strict=True)
        ]
        rows = [_as_tuple(operator(*row, **keywords)) for row in zip(*columns, strict=True)]
        return _as_result([torch.stack(column) for column in zip(*rows, strict=True)]), 0

    operator.register_vmap(loop)
    return operator


class _Registration:
    """The two operators for one signature. The attributes are an argument, so they may change freely."""

    def __init__(self, label: str, input_count: int, output_count: int, needs_outputs: bool) -> None:
        self.forward = _define(
            label, "", input_count, output_count, _torch_kernels.forward, _torch_kernels.fake_forward
        )
        if input_count == 0:
            return  # there is nothing to differentiate
        read_count = output_count + input_count + (output_count if needs_outputs else 0)
        self.backward = _define(
            label, "_backward", read_count, input_count, _torch_kernels.backward, _torch_kernels.fake_backward
        )

        # PyTorch passes these their arguments by keyword, so the names are fixed.
        def remember(ctx: Any, inputs: Tensors, keyword_only_inputs: dict[str, Any], output: Any) -> None:
            ctx.kernels = kernels_for(FRAMEWORK, label, keyword_only_inputs["attributes"])

        def save(ctx: Any, inputs: Tensors, keyword_only_inputs: dict[str, Any], output: Any) -> None:
            remember(ctx, inputs, keyword_only_inputs, output)
            _Forward.setup_context(ctx, (ctx.kernels, None, *inputs), output)

        self.forward.register_autograd(_input_gradients, setup_context=save)
        self.backward.register_autograd(_Backward.backward, setup_context=remember)


_register = cache(_Registration)


def _registration(kernels: Kernels) -> _Registration:
    with _lock:
        return _register(
            kernels.label, kernels.op.input_count, kernels.op.output_count, kernels.needs_outputs
        )


def _input_gradients(ctx: Any, *output_grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    grads = _as_tuple(_run(_Backward, ctx.kernels, None, (*output_grads, *ctx.saved_tensors)))
    return tuple(grad if grad.is_floating_point() else None for grad in grads)


# The autograd that torch.library offers does not work under torch.func, and takes an operator for a constant
# in forward mode. So such calls go through these two classes, which take part in both.


class _Forward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(kernels: Kernels, expected: Any, *inputs: torch.Tensor) -> Any:
        return _registration(kernels).forward(*inputs, attributes=kernels.attributes, expected=expected)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.kernels, _, *tensors = inputs
        ctx.save_for_backward(*tensors, *(_as_tuple(output) if ctx.kernels.needs_outputs else ()))

    @staticmethod
    def backward(ctx: Any, *output_grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, None, *_input_gradients(ctx, *output_grads)

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> NoReturn:
        raise ctx.kernels.refusal(
            "forward-mode and second derivatives are not supported, since an operator has only a backward"
        )


class _Backward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(kernels: Kernels, expected: None, *tensors: torch.Tensor) -> Any:
        return _registration(kernels).backward(*tensors, attributes=kernels.attributes)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.kernels = inputs[0]

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> NoReturn:
        raise ctx.kernels.second_derivative_refusal()

    jvp = backward


def _is_transformed(tensor: torch.Tensor) -> bool:
    if torch.func.debug_unwrap(tensor) is not tensor:
        return True
    return unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]


def _run(function: Any, kernels: Kernels, expected: Sequence[Size] | None, tensors: Tensors) -> Any:
    run = function.apply if any(map(_is_transformed, tensors)) else function.forward  # apply is much slower
    return run(kernels, expected, *tensors)


def _plain(value: Any) -> Any:
    """An attribute's value as ``mx.nd`` would be given it. A compiler may have made a symbol of a number."""
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return guard_scalar(value)
    return str(value).removeprefix("torch.") if isinstance(value, torch.dtype) else value


def _bind(label: str, args: Sequence[object], kwargs: dict[str, object]) -> tuple[Kernels, Tensors]:
    keywords = {key: _plain(value) for key, value in kwargs.items()}
    return bind(FRAMEWORK, label, _plain(args), keywords, torch.is_tensor)


def _call(label: str, args: Sequence[object], kwargs: dict[str, object]) -> Any:
    kernels, inputs = _bind(label, args, kwargs)
    is_symbolic = any(isinstance(size, torch.SymInt) for tensor in inputs for size in tensor.shape)
    is_traced = is_symbolic or torch.compiler.is_compiling()
    return _run(_Forward, kernels, _torch_kernels.predict(kernels, inputs) if is_traced else None, inputs)


# Dynamo could not follow our Python. It keeps the call whole, and the next stage runs it on fake tensors.
torch.compiler.allow_in_graph(_call)  # type: ignore[no-untyped-call]


class TorchFunction(BridgedFunction, CustomOpDef):
    """What `to_torch` returns. It is a CustomOpDef only for opcheck, which accepts no other callable."""

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return _call(self._label, args, kwargs)

    def registered_call(self, /, *args: object, **kwargs: object) -> tuple[Any, Tensors, dict[str, Any]]:
        """The operator in ``torch.library``, the arguments and the keywords that this call comes down to."""
        kernels, inputs = _bind(self._label, args, kwargs)
        return _registration(kernels).forward, tuple(inputs), {"attributes": kernels.attributes}

    @property
    def _opoverload(self) -> Any:  # type: ignore[override]
        """Where ``torch.library.opcheck`` looks for the operator."""
        return _registration(kernels_for(FRAMEWORK, self._label, "{}")).forward._opoverload
