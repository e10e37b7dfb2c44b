"""The operator for a region that OpenVINO runs: when to compile, and how to run without copying."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import _core
from .._base.dtypes import DENSE
from .._base.locks import Lock
from .._graph.nodes import Graph, Heads
from .._graph.program import infer_specs
from .._partition.job import Facts
from .._partition.operator import IN_TRAINING, SubgraphOperator
from .._partition.partition import Unsupported
from ..ndarray import NDArray
from .bounds import NOT_ORDINARY, ORDINARY, is_ordinary
from .package import compile_model, is_forked, openvino
from .translation import check_node, translate, weight_inputs

IN_A_FORK = "this process was forked from one that had started OpenVINO, whose threads do not survive that"

# A region keeps its models for this many sets of shapes.
MOST_SHAPE_SETS = 16
# Executors with different weights can share a symbol. This many keep a compiled model each.
MOST_WEIGHT_SETS = 4
# After this many models in a row that served one run each, the weights that changed become inputs.
MOST_WASTED_COMPILATIONS = 3


class _Model:
    """A region compiled for one set of shapes, with the inputs at the positions `weights` built in."""

    def __init__(self, region: "CompiledRegion", call: _core.Call, shapes: Any, weights: list[int]) -> None:
        inputs = call.inputs
        # Extreme weights are read at each run instead, and watched like any other input.
        constants = {i: inputs[i] for i in weights if is_ordinary(inputs[i]._numpy())}
        self._variables = sorted(set(range(len(region.graph.variables))) - set(constants))
        self.fingerprint = _core.Fingerprint(region, call, weights)
        self.addresses = [inputs[position]._address for position in weights]
        self.threads = _core.thread_count()
        self.runs = 0

        model, numbers, watches = translate(region.graph, shapes, constants)
        self._request = compile_model(model, self.threads).create_infer_request()
        for index, number in enumerate(numbers, len(self._variables)):
            self._request.get_input_tensor(index).data[:] = np.frombuffer(number, np.float32)
        self._norms = np.zeros((), np.float32)
        if watches:
            self._request.set_output_tensor(region.output_count, openvino().Tensor(self._norms, True))
        self._bound: dict[tuple[bool, int], NDArray] = {}  # also keeps the memory alive
        self._lock = Lock()  # a request serves one thread at a time

    def _bind(self, is_output: bool, index: int, array: NDArray) -> None:
        if array._read_only:
            array = _core.copy_as(array, DENSE)  # OpenVINO shares only what it could write to
        bound = self._bound.get((is_output, index))
        if bound is None or bound._address != array._address:
            tensor = openvino().Tensor(array._numpy(), shared_memory=True)
            (self._request.set_output_tensor if is_output else self._request.set_input_tensor)(index, tensor)
            self._bound[is_output, index] = array

    def run(self, call: _core.Call) -> bool:
        """Returns whether the outputs can be trusted."""
        with self._lock:
            for index, position in enumerate(self._variables):
                self._bind(False, index, _core.input_at(call, position))
            for index, array in enumerate(call.outputs):
                self._bind(True, index, array)
            self._request.infer(share_outputs=True)
            self.runs += 1
            return float(self._norms) <= ORDINARY


@dataclass
class _Variants:
    """The models for one set of shapes, the latest first. They differ in their weights."""

    shapes: Sequence[Any]  # of every inner value
    refusal: str | None
    models: list[_Model] = field(default_factory=list)
    restless: set[int] = field(default_factory=set)  # weights that change too often to be compiled in
    wasted: int = 0  # models in a row that served one run each
    lock: Lock = field(default_factory=Lock)


def _examine(graph: Graph, input_specs: Sequence[Any]) -> _Variants:
    """Partitioning may have known less than is known now, so check each node again."""
    found = infer_specs(graph, dict(zip(graph.variables, input_specs, strict=False)))
    shapes, dtypes, stypes = zip(*(found[value] for value in range(len(found))), strict=True)
    facts = Facts(shapes, dtypes, frozenset(value for value, stype in enumerate(stypes) if stype != DENSE))
    for node, *_ in graph.operations:
        try:
            check_node(node, graph, facts)
        except Unsupported as refusal:
            return _Variants(shapes, f"{node.name}: {refusal}")
    return _Variants(shapes, None)


class CompiledRegion(SubgraphOperator):
    """The operator keeps the models, because an eager call has a new state each time."""

    backend_writes_states = False

    def __init__(self, name: str, attributes: Mapping[str, str], heads: Heads) -> None:
        super().__init__(name, attributes, heads)
        self._weights = weight_inputs(self.graph)
        self._variants = functools.lru_cache(MOST_SHAPE_SETS)(functools.partial(_examine, self.graph))

    def create_backend_state(self, call: _core.Call) -> _Variants:
        return self._variants(tuple((x.shape, x._dtype, x._stype) for x in call.inputs))

    def run_backend(self, call: _core.Call, backend_state: _Variants) -> str | None:
        if call.training or backend_state.refusal:
            return backend_state.refusal or IN_TRAINING
        if is_forked():
            return IN_A_FORK
        # OpenVINO's threads keep the mode of their first caller, also for later models. If that one flushed
        # subnormal numbers to zero, they would go on doing so.
        is_trusted = _core.in_default_float_mode(lambda: self._run(call, backend_state))
        return None if is_trusted else NOT_ORDINARY

    def _run(self, call: _core.Call, variants: _Variants) -> bool:
        with variants.lock:
            model = self._model_for(call, variants)
        return model.run(call)

    def _model_for(self, call: _core.Call, variants: _Variants) -> _Model:
        """A model whose built-in weights are still those of the call, compiled now if there is none."""
        for model in variants.models:
            if model.threads == _core.thread_count() and not model.fingerprint.changed(call):
                variants.wasted = 0
                return model

        if variants.models:
            latest = variants.models[0]
            if latest.runs <= 1:
                variants.wasted += 1
            if variants.wasted >= MOST_WASTED_COMPILATIONS:
                variants.restless.update(latest.fingerprint.changed(call))

        # Shared memory can change unseen, so it is read afresh at each run.
        inputs = call.inputs
        weights = [i for i in self._weights if i not in variants.restless and not inputs[i]._shared]
        model = _Model(self, call, variants.shapes, weights)
        self.activity.compilations += 1
        others = [other for other in variants.models if other.addresses != model.addresses]
        variants.models = [model, *others][:MOST_WEIGHT_SETS]
        return model
