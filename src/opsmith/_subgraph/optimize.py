"""Symbol.optimize_for: checks what the user gave, runs the backend, and updates the user's parameters."""

import warnings
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from .._arguments import attribute_text
from .._dtypes import stype_code
from ..base import MXNetError
from ..context import Context, _require_cpu
from ..ndarray import NDArray
from ..ndarray._dlpack import as_ndarray, is_array
from ..symbol._inference import declared_shape
from ..symbol._symbol import Symbol
from . import backends
from .job import Job

Parameters = MutableMapping[str, NDArray] | None


def _arrays(role: str, given: Parameters, names: Sequence[str]) -> dict[str, NDArray]:
    if given is not None and not isinstance(given, MutableMapping):
        raise MXNetError(f"{role} must be a dict of arrays by name, not {type(given).__name__}")
    arrays = {name: given[name] for name in names if given and given.get(name) is not None}
    for name, value in arrays.items():
        if not is_array(value):
            raise MXNetError(f"{name!r} in {role} must be an array, not {type(value).__name__}")
    return {name: as_ndarray(value) for name, value in arrays.items()}


def _option_texts(options: Mapping[str, object]) -> dict[str, str]:
    texts = {key: attribute_text(value) for key, value in options.items()}
    for key, text in texts.items():
        if "\0" in key + text:
            raise MXNetError(f"the option {key!r} holds a NUL character, where C would cut it off")
    return texts


def optimize_for(
    symbol: Symbol,
    backend: str,
    args: Parameters = None,
    aux: Parameters = None,
    ctx: Context | None = None,
    shape_dict: Mapping[str, Any] | None = None,
    type_dict: Mapping[str, Any] | None = None,
    stype_dict: Mapping[str, str] | None = None,
    skip_infer: bool = False,
    options: Mapping[str, object] | None = None,
) -> Symbol:
    """If anything fails, the caller's dicts are left as they were."""
    chosen = backends.find(backend)
    _require_cpu(ctx, "backends work")
    job = Job(
        _arrays("args", args, symbol.list_arguments()),
        _arrays("aux", aux, symbol.list_auxiliary_states()),
        {name: declared_shape(shape) for name, shape in (shape_dict or {}).items()},
        type_dict or {},
        {name: stype_code(stype) for name, stype in (stype_dict or {}).items()},
        bool(skip_infer),
        _option_texts(options or {}),
    )
    supplied = job.args | job.aux
    try:
        result = Symbol(chosen.apply(symbol._heads, job))
    except MXNetError as error:
        error.args = (f"[{backend}] optimize_for failed: {error}",)
        raise
    _update_parameters(backend, symbol, result, args, aux, supplied, job.args | job.aux)
    return result


def _update_parameters(
    backend: str,
    symbol: Symbol,
    result: Symbol,
    args: Parameters,
    aux: Parameters,
    supplied: Mapping[str, NDArray],
    available: Mapping[str, NDArray],
) -> None:
    """Make the caller's dicts suit the result. The backend was `supplied` some arrays, and left `available`.

    Whether a parameter is an auxiliary state is decided by the operators that use it, and may have changed.
    """
    updates = []
    for role, given, before, after in (
        ("args", args, symbol.list_arguments(), result.list_arguments()),
        ("aux", aux, symbol.list_auxiliary_states(), result.list_auxiliary_states()),
    ):
        kept, dropped = set(before) & set(after), set(before) - set(after)
        added = {
            name: available[name]
            for name in after
            if name in available and (name not in kept or available[name] is not supplied.get(name))
        }
        if given is not None:
            updates.append((given, added, dropped))
        elif added:
            raise MXNetError(
                f"[{backend}] the pass made the parameters {', '.join(added)}, but {role} is None; "
                f"pass a dict as {role} to receive them"
            )
        elif dropped:
            problem = f"{backend} removed {', '.join(sorted(dropped))} from the graph, and {role} is None"
            warnings.warn(f"{problem}; drop them from your parameters too", stacklevel=4)
    for given, added, dropped in updates:  # only now that nothing can fail
        given.update(added)
        for name in dropped:
            given.pop(name, None)


def partition_for_bind(
    symbol: Symbol, backend: str, args: Mapping[str, NDArray], aux: Mapping[str, NDArray]
) -> Symbol:
    """What MXNET_SUBGRAPH_BACKEND asks for."""
    try:
        if backends.find(backend).is_pass:
            raise MXNetError(
                f"{backend} is a graph pass, which may make new parameters from values that are not set yet; "
                "call optimize_for instead"
            )
        return optimize_for(symbol, backend, dict(args), dict(aux))
    except MXNetError as error:
        error.args = (f"MXNET_SUBGRAPH_BACKEND: {error}",)
        raise
