"""The bridge to PyTorch: an operator's forward and backward become two operators of ``torch.library``."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NoReturn

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._functorch.vmap import unwrap_batched, wrap_batched
from torch._library.custom_ops import CustomOpDef
from torch._library.effects import EffectType
from torch.autograd.forward_ad import unpack_dual
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .._base import locks
from ..library._cache import digest
from . import _torch_kernels
from ._kernels import BridgedFunction, Kernels, bind, kernels_for
from ._labels import definition_of, label_of
from ._torch_checkpoint import keep_traced_results
from ._torch_kernels import Size, Tensors

FRAMEWORK = "PyTorch"

Kernel = Callable[[Kernels, Tensors, Any], Tensors]  # the last argument is the prediction, or None

_VMAP_KEYS = DispatchKeySet(DispatchKey.FuncTorchVmapMode).add(DispatchKey.FuncTorchBatched)

_lock = locks.Lock()
_library = torch.library.Library("opsmith", "FRAGMENT")


def _as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def _as_result(tensors: Tensors) -> Any:
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def _define(
    name: str, label: str, is_pure: bool, input_count: int, output_count: int, real: Kernel, fake: Kernel
) -> CustomOpDef:
    """Add an operator to ``torch.library``. `fake` is its kernel for tensors that have no values."""

    def adapted(function: Kernel) -> Callable[..., Any]:
        def run(
            *tensors: torch.Tensor, attributes: str = "{}", training: bool = False, expected: Any = None
        ) -> Any:
            return _as_result(
                function(kernels_for(FRAMEWORK, label, attributes, training), tensors, expected)
            )

        return run

    parameters = [f"Tensor input{index}" for index in range(input_count)]
    parameters += ["*", 'str attributes="{}"', "bool training=False", "SymInt[]? expected=None"]
    results = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    schema = f"({', '.join(parameters)}) -> {results}"
    operator = torch.library.custom_op(f"opsmith::{name}", adapted(real), mutates_args=(), schema=schema)
    operator.register_fake(adapted(fake))

    def loop(count: int, axes: Sequence[int | None], tensors: Tensors, keywords: Any) -> Any:
        # Nothing says which axis of an operator, if any, is a batch. So vmap has to loop.
        pairs = list(zip(tensors, axes, strict=True))
        if count == 0:  # no row to run, so infer from one: a sum over nothing has a row's shape
            row = [tensor if axis is None else tensor.sum(axis, dtype=tensor.dtype) for tensor, axis in pairs]
            results = _as_tuple(adapted(fake)(*row, **keywords))
            return _as_result([result.new_empty(0, *result.shape) for result in results])
        columns = [[tensor] * count if axis is None else tensor.unbind(axis) for tensor, axis in pairs]
        rows = [_as_tuple(operator(*(each[i] for each in columns), **keywords)) for i in range(count)]
        return _as_result([torch.stack(column) for column in zip(*rows, strict=True)])

    def loop_always(*tensors: torch.Tensor, **keywords: Any) -> Any:
        """An ordinary rule is skipped if no input is batched, and then all the items share one call."""
        vmap: Any = retrieve_current_functorch_interpreter()
        tensors, axes = unwrap_batched(tensors, vmap.level())
        with torch._C._ExcludeDispatchKeyGuard(_VMAP_KEYS):
            results = loop(vmap.batch_size(), axes, tensors, keywords)
        return wrap_batched(results, 0, vmap.level())

    if is_pure:
        operator.register_vmap(
            lambda info, axes, *ts, **keywords: (loop(info.batch_size, axes, ts, keywords), 0)
        )
    else:
        operator.register_effect(EffectType.ORDERED)
        _library.impl(name, loop_always, "FuncTorchVmapMode")
    return operator


class _Registration:
    """The two operators for one signature. The attributes and the mode are arguments, so they may change."""

    def __init__(self, label: str, is_pure: bool, inputs: int, outputs: int, needs_outputs: bool) -> None:
        # The attributes may give one operator several signatures, and each needs a name.
        stem = re.sub(r"\W", "_", label.rpartition("@")[0], flags=re.ASCII)
        name = f"{stem}_{digest([label, str((is_pure, inputs, outputs, needs_outputs))])}"
        forward = _torch_kernels.forward, _torch_kernels.fake_forward
        self.forward = _define(f"forward_{name}", label, is_pure, inputs, outputs, *forward)
        if inputs == 0:
            return  # there is nothing to differentiate
        read = outputs + inputs + (outputs if needs_outputs else 0)
        backward = _torch_kernels.backward, _torch_kernels.fake_backward
        self.backward = _define(f"backward_{name}", label, is_pure, read, inputs, *backward)

        # PyTorch passes these their arguments by keyword, so the names are fixed.
        def remember(ctx: Any, inputs: Tensors, keyword_only_inputs: dict[str, Any], output: Any) -> None:
            attributes, training = keyword_only_inputs["attributes"], keyword_only_inputs["training"]
            ctx.kernels = kernels_for(FRAMEWORK, label, attributes, training)

        def save(ctx: Any, inputs: Tensors, keyword_only_inputs: dict[str, Any], output: Any) -> None:
            remember(ctx, inputs, keyword_only_inputs, output)
            _Forward.setup_context(ctx, (ctx.kernels, None, *inputs), output)

        self.forward.register_autograd(_input_gradients, setup_context=save)
        self.backward.register_autograd(_Backward.backward, setup_context=remember)


_register = cache(_Registration)


@lru_cache(maxsize=1024)
def _registration(kernels: Kernels) -> _Registration:
    op = kernels.op
    with _lock:
        return _register(
            kernels.label, kernels.is_pure, op.input_count, op.output_count, kernels.needs_outputs
        )


def _keywords(kernels: Kernels) -> dict[str, Any]:
    return {"attributes": kernels.attributes, "training": kernels.training}


def _input_gradients(ctx: Any, *output_grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    grads = _as_tuple(_run(_Backward, ctx.kernels, None, (*output_grads, *ctx.saved_tensors)))
    return tuple(grad if grad.is_floating_point() else None for grad in grads)


# The autograd that torch.library offers does not work under torch.func, and takes an operator for a constant
# in forward mode. So such calls go through these two classes, which take part in both.


class _Forward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(kernels: Kernels, expected: Any, *inputs: torch.Tensor) -> Any:
        return _registration(kernels).forward(*inputs, **_keywords(kernels), expected=expected)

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
        return _registration(kernels).backward(*tensors, **_keywords(kernels))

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
    results = run(kernels, expected, *tensors)
    if expected is not None and not kernels.is_pure:
        keep_traced_results()
    return results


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


def _in_mode(kernels: Kernels, training: bool | None) -> Kernels:
    if training is None:
        training = torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
    return kernels.in_mode(training)


def _call(label: str, training: bool | None, args: Sequence[object], kwargs: dict[str, object]) -> Any:
    kernels, inputs = _bind(label, args, kwargs)
    is_symbolic = any(isinstance(size, torch.SymInt) for tensor in inputs for size in tensor.shape)
    is_traced = is_symbolic or torch.compiler.is_compiling()
    expected = _torch_kernels.predict(kernels, inputs) if is_traced else None
    if is_traced and torch.compiler.is_exporting():
        return _as_result(_exported(inputs, label, kernels.attributes, training, expected))
    return _run(_Forward, _in_mode(kernels, training), expected, inputs)


# Dynamo could not follow our Python. It keeps the call whole, and the next stage runs it on fake tensors.
torch.compiler.allow_in_graph(_call)  # type: ignore[no-untyped-call]


# An exported program may be loaded where no call has been made, and so no signature registered. It holds this
# one operator instead, which exists as soon as the bridge does. It picks the mode when the program is run.

_library.define(
    "call(Tensor[] inputs, str label, str attributes, bool? training, SymInt[]? expected) -> Tensor[]",
    tags=[torch.Tag.pt2_compliant_tag],
)
_exported = torch.ops.opsmith.call.default


def _exported_kernels(label: str, attributes: str) -> Kernels:
    own_label = label_of(definition_of(label))  # what another process's label means here may change
    return kernels_for(FRAMEWORK, own_label, attributes, False)


def _run_exported(inputs: Tensors, label: str, attributes: str, training: bool | None, expected: Any) -> Any:
    kernels = _in_mode(_exported_kernels(label, attributes), training)
    return list(_as_tuple(_run(_Forward, kernels, expected, inputs)))


def _record_exported(*args: Any) -> Any:
    if not torch.compiler.is_exporting():
        return _run_exported(*args)
    with torch._C._AutoDispatchBelowAutograd():  # so that it stays whole, also in run_decompositions
        return _exported(*args)


def _fake_exported(inputs: Tensors, label: str, attributes: str, training: bool | None, expected: Any) -> Any:
    return _torch_kernels.fake_forward(_exported_kernels(label, attributes), inputs, expected)


_library.impl("call", _run_exported, "CompositeExplicitAutograd")
_library.impl("call", _run_exported, "FuncTorchDynamicLayerFrontMode")
_library.impl("call", _record_exported, "Autograd")
torch.library.register_fake(_exported, _fake_exported, lib=_library)
torch.library._register_effectful_op(_exported, EffectType.ORDERED, lib=_library)


class TorchFunction(BridgedFunction, CustomOpDef):
    """What `to_torch` returns. It is a CustomOpDef only for opcheck, which accepts no other callable."""

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return _call(self._label, self._training, args, kwargs)

    def registered_call(self, /, *args: object, **kwargs: object) -> tuple[Any, Tensors, dict[str, Any]]:
        """The operator in ``torch.library``, the arguments and the keywords that this call comes down to."""
        kernels, inputs = _bind(self._label, args, kwargs)
        return _registration(kernels).forward, tuple(inputs), _keywords(_in_mode(kernels, self._training))

    @property
    def _opoverload(self) -> Any:  # type: ignore[override]
        """Where ``torch.library.opcheck`` looks for the operator."""
        return _registration(kernels_for(FRAMEWORK, self._label, "{}", False)).forward._opoverload
