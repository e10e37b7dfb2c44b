"""The bridge to JAX. XLA calls one handler in the core (bind_xla.cc) for every operator."""

import ast
import atexit
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from .._base import _core
from .._base.dtypes import DENSE, DTYPES, FLOATS, dtype_name
from .._ops.registry import failure
from ._jax_effects import TARGET, is_lone_call, new_ticket, ordered_call, wait_for_earlier_calls
from ._kernels import BridgedFunction, Kernels, Spec, bind, kernels_for

if TYPE_CHECKING:
    from ..ndarray import NDArray

FRAMEWORK = "JAX"

Arrays = Sequence[jax.Array]

_parse = lru_cache(maxsize=1024)(ast.literal_eval)


def _run_kernel(kernel: str, arguments: "list[NDArray]", results: "list[NDArray]") -> None:
    """Called from a compiled program, perhaps on one of XLA's threads, with arrays on XLA's own buffers."""
    direction, *key = _parse(kernel)
    kernels = kernels_for(FRAMEWORK, *key)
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


def _describe(kernels: Kernels, spec: Spec, like: Arrays) -> jax.ShapeDtypeStruct:
    """Inside shard_map, a result differs between the same devices as the arguments do."""
    shape, dtype = spec
    if jax.dtypes.canonicalize_dtype(DTYPES[dtype]) != DTYPES[dtype]:
        raise kernels.refusal(f"it gives {dtype_name(dtype)}, which JAX has only if jax_enable_x64 is set")
    mesh = jax.sharding.get_abstract_mesh()
    return jax.ShapeDtypeStruct(
        shape,
        DTYPES[dtype],
        sharding=jax.NamedSharding(mesh, jax.P()) if mesh.manual_axes else None,
        manual_axis_type=jax.typeof(like[0]).manual_axis_type if like else None,
    )


def _vary_alike(arrays: Arrays) -> Arrays:
    """Inside shard_map, mark each array as differing between devices wherever another does.

    JAX's own operations do the same. The mark's gradient is the sum over devices that a shared weight needs.
    """
    varying = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    axes = frozenset().union(*varying)
    return [jax.lax.pcast(x, tuple(axes - own), to="varying") for x, own in zip(arrays, varying, strict=True)]


def _call_kernel(
    kernels: Kernels, direction: str, ticket: Arrays, arguments: Arrays, results: Sequence[Spec]
) -> Arrays:
    """With a ticket, which is in a list of its own, JAX must make this very call."""
    operands = (*ticket, *arguments)
    described = tuple(_describe(kernels, spec, operands) for spec in results)
    kernel = repr((direction, kernels.label, kernels.attributes, kernels.training))

    @jax.custom_jvp
    def call(*arrays: jax.Array) -> Any:
        if ticket:
            return ordered_call(kernels, kernel, described, *arrays)
        # Nothing says which axis of an operator, if any, is a batch. So vmap has to loop.
        return jax.ffi.ffi_call(TARGET, described, vmap_method="sequential")(*arrays, kernel=kernel)

    @call.defjvp
    def refuse(primals: Arrays, tangents: Arrays) -> NoReturn:
        # A first derivative is answered by the custom_vjp around this call, so it never gets here.
        raise kernels.second_derivative_refusal()

    outputs: Arrays = call(*operands)
    return outputs


@lru_cache(maxsize=1024)
def _differentiable(kernels: Kernels, training: bool | None, is_ordered: bool) -> Callable[..., Arrays]:
    """The operator as a function of its inputs, with its backward as the rule for reverse mode."""
    # JAX calls `forward_and_save` in place of `forward` when it differentiates.
    plain, recorded = kernels.in_mode(training is True), kernels.in_mode(training is not False)

    def forward(ticket: Arrays, inputs: Arrays, kernels: Kernels = plain) -> Arrays:
        return _call_kernel(kernels, "forward", ticket, inputs, kernels.infer(_specs(kernels, inputs)))

    def forward_and_save(ticket: Arrays, inputs: Arrays) -> tuple[Arrays, tuple[Arrays, Arrays]]:
        outputs = forward(ticket, inputs, recorded)
        return outputs, (inputs, outputs if kernels.needs_outputs else ())

    def backward(saved: tuple[Arrays, Arrays], output_grads: Arrays) -> tuple[None, list[jax.Array | None]]:
        kernels.check_differentiable()
        inputs, outputs = saved
        specs = _specs(kernels, inputs)
        # JAX gives an integer output a gradient of a dtype that has no values. A kernel expects zeros.
        output_grads = [
            grad if dtype in FLOATS else jnp.zeros(shape, DTYPES[dtype])
            for grad, (shape, dtype) in zip(output_grads, kernels.infer(specs), strict=True)
        ]
        grads = _call_kernel(recorded, "backward", *prepare([*output_grads, *inputs, *outputs]), specs)
        return None, [grad if jnp.issubdtype(grad.dtype, jnp.floating) else None for grad in grads]

    def prepare(arrays: Arrays) -> tuple[Arrays, Arrays]:
        ticket = [new_ticket()] if is_ordered else []
        alike = _vary_alike([*ticket, *arrays])
        return alike[: len(ticket)], alike[len(ticket) :]

    function = jax.custom_vjp(lambda ticket, inputs: forward(ticket, inputs))
    function.defvjp(forward_and_save, backward)
    # With jit, a call outside jit is traced once, and not every time.
    return jax.jit(lambda *inputs: function(*prepare(inputs)), inline=True)


def _call(kernels: Kernels, training: bool | None, inputs: Arrays) -> Arrays:
    if kernels.is_pure or not is_lone_call(inputs):
        return _differentiable(kernels, training, not kernels.is_pure)(*inputs)
    wait_for_earlier_calls()  # JAX is much quicker to start a program that has no effect
    return [output.block_until_ready() for output in _differentiable(kernels, training, False)(*inputs)]


def _is_input(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray)


class JaxFunction(BridgedFunction):
    """What `to_jax` returns."""

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        self._refuse_traced_attributes(args, kwargs)
        # Like JAX's own functions, this one takes a number where it expects an array.
        count = len(self._definition.inputs or ()) if self._definition.is_declared else len(args)
        args = (*(jnp.asarray(x) if isinstance(x, Number) else x for x in args[:count]), *args[count:])
        kernels, inputs = bind(FRAMEWORK, self._label, args, kwargs, _is_input)
        try:
            outputs = _call(kernels, self._training, inputs)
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
