"""The bridge to JAX. XLA calls one handler in the core (bind_xla.cc) for every operator."""

import atexit
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from .. import _core
from .._dtypes import DENSE, DTYPES, FLOATS, dtype_name
from .._registry import failure
from ._kernels import BridgedFunction, Kernels, Spec, bind, kernels_for

if TYPE_CHECKING:
    from ..ndarray import NDArray

FRAMEWORK = "JAX"
TARGET = "opsmith"

Arrays = Sequence[jax.Array]


def _run_kernel(kernel: str, arguments: "list[NDArray]", results: "list[NDArray]") -> None:
    """Called from a compiled program, perhaps on one of XLA's threads, with arrays on XLA's own buffers."""
    direction, label, attributes = kernel.split(" ", 2)
    kernels = kernels_for(FRAMEWORK, label, attributes)
    run = kernels.forward if direction == "forward" else kernels.backward
    if not kernels.op.stateful:
        run(arguments, results)
        return
    # A state might keep the arrays that it is given, and XLA reuses its buffers as soon as we return.
    for result, array in zip(results, run([_core.copy_as(a, DENSE) for a in arguments]), strict=True):
        _core.assign(result, array)


jax.ffi.register_ffi_target(TARGET, _core.xla_handler(_run_kernel), platform="cpu")
atexit.register(_core.close_xla_handler)


def _specs(kernels: Kernels, arrays: Arrays) -> list[Spec]:
    types = map(jax.typeof, arrays)  # JAX may hand over a plain number
    return [(each.shape, kernels.dtype_code(each.dtype.name)) for each in types]


def _describe(kernels: Kernels, spec: Spec) -> jax.ShapeDtypeStruct:
    shape, dtype = spec
    if jax.dtypes.canonicalize_dtype(DTYPES[dtype]) != DTYPES[dtype]:
        raise kernels.refusal(f"it gives {dtype_name(dtype)}, which JAX has only if jax_enable_x64 is set")
    return jax.ShapeDtypeStruct(shape, DTYPES[dtype])  # type: ignore[no-untyped-call]


def _call_kernel(kernels: Kernels, direction: str, arguments: Arrays, results: Sequence[Spec]) -> Arrays:
    described = tuple(_describe(kernels, spec) for spec in results)

    @jax.custom_jvp
    def call(*arrays: jax.Array) -> Arrays:
        # Nothing says which axis of an operator, if any, is a batch. So vmap has to loop.
        function = jax.ffi.ffi_call(TARGET, described, vmap_method="sequential")
        return function(*arrays, kernel=f"{direction} {kernels.label} {kernels.attributes}")

    @call.defjvp
    def refuse(primals: Arrays, tangents: Arrays) -> NoReturn:
        # A first derivative is answered by the custom_vjp around this call, so it never gets here.
        raise kernels.second_derivative_refusal()

    return call(*arguments)


@lru_cache(maxsize=1024)
def _differentiable(kernels: Kernels) -> Callable[..., Arrays]:
    """The operator as a function of its inputs, with its backward as the rule for reverse mode."""

    def forward(*inputs: jax.Array) -> Arrays:
        return _call_kernel(kernels, "forward", inputs, kernels.infer(_specs(kernels, inputs)))

    def forward_and_save(*inputs: jax.Array) -> tuple[Arrays, tuple[Arrays, Arrays]]:
        outputs = forward(*inputs)
        return outputs, (inputs, outputs if kernels.needs_outputs else ())

    def backward(saved: tuple[Arrays, Arrays], output_grads: Arrays) -> tuple[jax.Array | None, ...]:
        kernels.check_differentiable()
        inputs, outputs = saved
        specs = _specs(kernels, inputs)
        # JAX gives an integer output a gradient of a dtype that has no values. A kernel expects zeros.
        output_grads = [
            grad if dtype in FLOATS else jnp.zeros(shape, DTYPES[dtype])
            for grad, (shape, dtype) in zip(output_grads, kernels.infer(specs), strict=True)
        ]
        grads = _call_kernel(kernels, "backward", (*output_grads, *inputs, *outputs), specs)
        return tuple(grad if jnp.issubdtype(grad.dtype, jnp.floating) else None for grad in grads)

    function = jax.custom_vjp(forward)
    function.defvjp(forward_and_save, backward)
    return jax.jit(function, inline=True)  # so that a call outside jit is traced once, and not every time


def _is_input(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray)


class JaxFunction(BridgedFunction):
    """What `to_jax` returns."""

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        self._refuse_traced_attributes(args, kwargs)
        # Like JAX's own functions, this one takes a number where it expects an array.
        count = len(args) if self._definition.attributes is None else len(self._definition.inputs or ())
        args = (*(jnp.asarray(x) if isinstance(x, Number) else x for x in args[:count]), *args[count:])
        kernels, inputs = bind(FRAMEWORK, self._label, args, kwargs, _is_input)
        try:
            outputs = _differentiable(kernels)(*inputs)
        except TypeError as error:
            # JAX refuses forward mode for any custom_vjp, with no hook for a message of our own. It may also
            # do so after this call has returned, so the type stays JAX's and we only add to the text.
            if "forward-mode" in str(error):
                error.add_note(
                    f"The operator {kernels.op.name} has only a backward: use grad, vjp or jacrev."
                )
            raise
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _refuse_traced_attributes(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        """Their text would be that of JAX's stand-in, and a library might well read that as 0."""
        declared = [parameter.name for parameter in self._definition.attributes or ()]
        # Any other array is taken for an input, and refused if the operator has none of that name.
        attributes = [value for key, value in kwargs.items() if key in declared or not _is_input(value)]
        attributes += [value for value in args if not _is_input(value)]
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(attributes)):
            reason = "an attribute has no value while JAX traces the call; list it in jit's static_argnames"
            raise failure(self._definition.name, "the call", reason)
