"""`Custom`: the operators that users write in Python with mx.operator, behind the one interface."""

import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, cast

from .. import autograd
from .._base import _core
from .._base.dtypes import DTYPES, UNKNOWN, dtype_code
from .._ops import registry
from .._ops.numpy_operator import DEFINITIONS, DTypes
from .._ops.registry import Create, Definition
from .._ops.shapes import Shapes
from ..base import MXNetError
from ..context import cpu

if TYPE_CHECKING:
    from ..operator import CustomOp, CustomOpProp


class PropOperator(_core.Operator):
    """Auxiliary states are further inputs to the runtime, and a separate list to the user's class."""

    def __init__(self, name: str, prop_class: "type[CustomOpProp]", attributes: Mapping[str, str]) -> None:
        super().__init__()
        self.name = name
        self.attributes = {key: text for key, text in attributes.items() if key != "op_type"}
        construct: Callable[..., CustomOpProp] = prop_class
        try:
            self._prop = construct(
                **{key: text for key, text in self.attributes.items() if not key.startswith("__")}
            )
            arguments = list(self._prop.list_arguments())
            self.input_names = arguments + list(self._prop.list_auxiliary_states())
            self.output_names = list(self._prop.list_outputs())
        except Exception as error:
            raise MXNetError(f"{prop_class.__name__} raised {type(error).__name__}: {error}") from error
        self._argument_count = len(arguments)
        self.input_count, self.output_count = len(self.input_names), len(self.output_names)
        self.mutable_inputs = list(range(self._argument_count, self.input_count))
        self.stateful = self.has_backward = True
        self.is_loss = not getattr(self._prop, "need_top_grad_", True)

    def _joined(self, answer: Sequence[Sequence[Any]]) -> tuple[list[Any], list[Any]]:
        """From the three lists that the user's inference returns to the interface's two."""
        if not isinstance(answer, tuple | list) or len(answer) not in (2, 3):
            raise MXNetError(
                "it must return three lists: for the arguments, the outputs and the auxiliary states"
            )
        arguments, outputs, *auxiliary = answer
        return [*arguments, *(auxiliary[0] if auxiliary else ())], list(outputs)

    def infer_shape(self, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        arguments = inputs[: self._argument_count]
        # The user's code should not meet half-known shapes. As in MXNet, an unknown one is an empty list.
        known = [shape is not None and UNKNOWN not in shape for shape in arguments]
        if arguments and not known[0]:
            return inputs, outputs
        given = [
            list(shape or ()) if is_known else [] for shape, is_known in zip(arguments, known, strict=True)
        ]
        found_inputs, found_outputs = (
            [tuple(map(int, shape)) if len(shape) or all(known) else None for shape in shapes]
            for shapes in self._joined(self._prop.infer_shape(given))
        )
        return found_inputs, found_outputs

    def infer_dtype(self, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
        arguments = inputs[: self._argument_count]
        if arguments and arguments[0] == UNKNOWN:
            return inputs, outputs
        given = [DTYPES[arguments[0] if dtype == UNKNOWN else dtype] for dtype in arguments]
        found_inputs, found_outputs = self._joined(self._prop.infer_type(given))
        return list(map(dtype_code, found_inputs)), list(map(dtype_code, found_outputs))

    def create_state(self, call: _core.Call) -> "CustomOp":
        arguments = call.inputs[: self._argument_count]
        shapes, dtypes = [list(array.shape) for array in arguments], [array.dtype for array in arguments]
        return self._prop.create_operator(cpu(call.device), shapes, dtypes)

    # The user's code is only ever asked to write. The runtime adds the result where that was requested, so
    # `grad_req="add"` is right even for code that ignores `req`.

    def forward(self, call: _core.Call) -> None:
        assert call.state is not None
        count, inputs = self._argument_count, call.inputs
        with autograd.pause(call.training):
            call.state.value.forward(
                is_train=call.training,
                req=["write"] * self.output_count,
                in_data=inputs[:count],
                out_data=call.outputs,
                aux=inputs[count:],
            )

    def backward(self, call: _core.Call) -> None:
        assert call.state is not None
        count, inputs, gradients = self._argument_count, call.inputs, call.input_grads
        for gradient in gradients:
            gradient._numpy().fill(0)  # it is usual to leave a label's gradient alone
        with autograd.pause(call.training):
            call.state.value.backward(
                req=["write"] * count,
                out_grad=call.output_grads,
                in_data=inputs[:count],
                out_data=call.outputs,
                in_grad=gradients[:count],
                aux=inputs[count:],
            )


def register(name: str, create: Create, description: str = "") -> None:
    registry.register([Definition(name, create, description, replayable=True)], prefix="Custom:")


def _create(carried: Mapping[str, Create], attributes: Mapping[str, str]) -> _core.Operator:
    """What a pickle has carried here comes before what is registered."""
    known = {name: each.create for name, each in registry.variants("Custom").items()} | dict(carried)
    if (name := attributes.get("op_type")) is None or name not in known:
        so_far = ", ".join(known) or "none"
        raise MXNetError(
            f"op_type must be a name given to mx.operator.register (so far: {so_far}), not {name!r}"
        )
    op = known[name](attributes)
    op.attributes = dict(attributes)
    return op


@dataclass(frozen=True)
class Packed:
    """An operator's `create` in a pickle. It is unpickled only if it is used."""

    content: bytes

    @staticmethod
    def of(create: Create) -> "Packed":
        import cloudpickle

        return create if isinstance(create, Packed) else Packed(cloudpickle.dumps(create))

    def __call__(self, attributes: Mapping[str, str]) -> _core.Operator:
        create: Create = pickle.loads(self.content)
        return create(attributes)


class _Custom(Definition):
    """Its variants are no part of Opsmith, so a pickle has to take them along."""

    carried: Mapping[str, Create] | None = None  # by default, all that are registered and can travel

    def as_used_by(self, op: _core.Operator) -> Definition:
        assert isinstance(op, PropOperator)
        return _with_only(op.name, cast(Hashable, type(op._prop)))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.carried is not None:
            return _receive, ({name: Packed.of(create) for name, create in self.carried.items()},)
        packed = {}
        if not _is_packing.get():  # a class that mentions `Custom` would otherwise contain itself
            token = _is_packing.set(True)
            for name, definition in registry.variants("Custom").items():
                with suppress(Exception):  # pickling raises whatever the objects choose to
                    packed[name] = Packed.of(definition.create)
            _is_packing.reset(token)
        return _receive, (packed,)


_is_packing = ContextVar("is_packing", default=False)


def _custom(carried: Mapping[str, Create] | None = None) -> Definition:
    description = (
        "Run an operator written in Python. ``op_type`` is the name that it was given with "
        "``mx.operator.register``, and the other keywords go to its class, as text."
    )
    create = partial(_create, carried or {})
    definition = _Custom("Custom", create, description, variant_attribute="op_type", replayable=True)
    definition.carried = carried
    return definition


@lru_cache  # so that a class travels once, however many nodes use it
def _with_only(name: str, prop_class: Any) -> Definition:
    return _custom({name: partial(PropOperator, name, prop_class)})


def _receive(carried: Mapping[str, Packed]) -> Definition:
    for name, packed in carried.items():
        holder = registry.operators.get(f"Custom:{name}")
        if holder is None or (isinstance(holder.create, Packed) and holder.create != packed):
            register(name, packed)
    return _custom(carried)


DEFINITIONS.append(_custom())
