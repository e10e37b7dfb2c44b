"""An operator as a function of symbols: calling it adds a node to a graph."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from .. import _core
from .._arguments import attribute_text, bind_arguments, wrong_input_count
from .._namespaces import RegisteredFunction
from .._registry import Definition, failure
from ._graph import Entry, Node

if TYPE_CHECKING:
    from ._symbol import Symbol

# Keywords that describe the node rather than the operator. MXNet stores them as `__lr_mult__` and so on.
ANNOTATIONS = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")

# Numbers the nodes that were given no name: relu0, relu1 and so on.
_counters: defaultdict[str, "count[int]"] = defaultdict(count)


def annotated(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {f"__{key}__" if key in ANNOTATIONS else key: value for key, value in attributes.items()}


def compose(
    definition: Definition, function_name: str, args: Sequence[object], kwargs: Mapping[str, Any]
) -> "Symbol":
    """The outputs of a new node. An input that is left out becomes a variable, named after the node."""
    from ._symbol import Symbol

    keywords = dict(kwargs)
    name = keywords.pop("name", None)
    if keywords.pop("out", None) is not None:
        raise failure(definition.name, "the call", "a symbol takes no out=")
    user_attributes = {
        key: attribute_text(value) for key, value in annotated(keywords.pop("attr", None) or {}).items()
    }
    for key, value in keywords.items():
        if isinstance(value, _core.Array):
            raise failure(definition.name, "the call", f"{key!r} must be a symbol, not an array")
    if not definition.is_declared:
        keywords |= user_attributes  # an operator that declares nothing may be looking for them, as in MXNet

    op, symbols = bind_arguments(
        definition, args, annotated(keywords), lambda value: isinstance(value, Symbol), "a symbol"
    )
    if len(symbols) > op.input_count or (not op.input_names and any(symbol is None for symbol in symbols)):
        raise wrong_input_count(op, symbols)

    if not name:
        stem = function_name.lower()
        name = f"{stem}{next(_counters[stem])}"
    inputs = []
    for index, symbol in enumerate(symbols):
        if symbol is None:
            inputs.append(Entry(Node(f"{name}_{op.input_names[index]}", {}), 0))
        elif len(symbol._heads) == 1:
            inputs.append(symbol._heads[0])
        else:
            reason = f"input {index} is a symbol with {len(symbol._heads)} outputs; pick one, as in symbol[0]"
            raise failure(definition.name, "the call", reason)
    return Symbol(Node(name, user_attributes | op.attributes, definition, op, tuple(inputs)).outputs)


class SymbolFunction(RegisteredFunction):
    # An object rather than a closure, because pickle would look a closure up by its name.

    _INPUT_TYPE = "Symbol"
    _EXTRA_KEYWORDS = ("name", "attr")

    def __call__(self, /, *args: object, **kwargs: Any) -> "Symbol":
        return compose(self._definition, self.__name__, args, kwargs)

    def __repr__(self) -> str:
        return f"<symbolic operator {self._definition.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return SymbolFunction, (self._definition, self.__name__)
