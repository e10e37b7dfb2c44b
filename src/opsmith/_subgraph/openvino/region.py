"""The operator for a region that OpenVINO runs: when to compile, and how to run without copying."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ... import _core
from ..._dtypes import DENSE
from ...ndarray import NDArray
from ...symbol._program import infer_specs
from ..cutting import Heads
from ..job import Facts
from ..operator import IN_TRAINING, SubgraphOperator
from ..partition import Unsupported
from ..recent import RecentCache
from .package import core, openvino
from .translation import check_node, translate, weight_inputs

OPERATOR_NAME = "_openvino_subgraph"

# Executors with different weights can share a symbol. This many keep a compiled model each.
MOST_WEIGHT_SETS = 4
# After this many models in a row that served one run each, the weights that changed become inputs.
MOST_WASTED_COMPILATIONS = 3


class _Model:
    """A region compiled for one set of shapes, with the weights at the positions `constants` built in."""

    def __init__(self, region: "CompiledRegion", call: _core.Call, shapes: Any, constants: list[int]) -> None:
        inputs = call.inputs
        self._variables = sorted(set(range(len(region.graph.variables))) - set(constants))
        self.fingerprint = _core.Fingerprint(region, call, constants)
        self.addresses = [inputs[position]._address for position in constants]
        self.threads = _core.thread_count()
        self.runs = 0

        model = translate(region.graph, shapes, {position: inputs[position] for position in constants})
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # on some processors the default is bfloat16
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_CPU_PINNING": False,
            "PERFORMANCE_HINT": "LATENCY",
        }
        self._request = core().compile_model(model, "CPU", settings).create_infer_request()
        self._bound: dict[tuple[bool, int], NDArray] = {}  # also keeps the memory alive
        self._lock = threading.Lock()  # a request serves one thread at a time

    def _bind(self, is_output: bool, index: int, array: NDArray) -> None:
        if array._read_only:
            array = _core.copy_as(array, DENSE)  # OpenVINO shares only what it could write to
        bound = self._bound.get((is_output, index))
        if bound is None or bound._address != array._address:
            tensor = openvino().Tensor(array._numpy(), shared_memory=True)
            (self._request.set_output_tensor if is_output else self._request.set_input_tensor)(index, tensor)
            self._bound[is_output, index] = array

    def run(self, call: _core.Call) -> None:
        with self._lock:
            for index, position in enumerate(self._variables):
                self._bind(False, index, _core.input_at(call, position))
            for index, array in enumerate(call.outputs):
                self._bind(True, index, array)
            self._request.infer(share_outputs=True)
            self.runs += 1


@dataclass
class _Variants:
    """The models for one set of shapes, the latest first. They differ in their weights."""

    shapes: Sequence[Any]  # of every inner value
    refusal: str | None
    models: list[_Model] = field(default_factory=list)
    restless: set[int] = field(default_factory=set)  # weights that change too often to be compiled in
    wasted: int = 0  # models in a row that served one run each
    lock: threading.Lock = field(default_factory=threading.Lock)


class CompiledRegion(SubgraphOperator):
    """The operator keeps the models, because an eager call has a new state each time."""

    backend_writes_states = False

    def __init__(self, attributes: Mapping[str, str], heads: Heads) -> None:
        super().__init__(OPERATOR_NAME, attributes, heads)
        self._weights = weight_inputs(self.graph)
        self._variants = RecentCache[_Variants]()

    def create_backend_state(self, call: _core.Call) -> _Variants:
        specs = tuple((x.shape, x._dtype, x._stype) for x in call.inputs)
        return self._variants.get(specs, lambda: self._examine(specs))

    def _examine(self, input_specs: Sequence[Any]) -> _Variants:
        """Partitioning may have known less than is known now, so check each node again."""
        found = infer_specs(self.graph, dict(zip(self.graph.variables, input_specs, strict=False)))
        shapes, dtypes, stypes = zip(*(found[value] for value in range(len(found))), strict=True)
        facts = Facts(
            shapes, dtypes, frozenset(value for value, stype in enumerate(stypes) if stype != DENSE)
        )
        for node, *_ in self.graph.operations:
            try:
                check_node(node, self.graph, facts)
            except Unsupported as refusal:
                return _Variants(shapes, f"{node.name}: {refusal}")
        return _Variants(shapes, None)

    def run_backend(self, call: _core.Call, backend_state: _Variants) -> str | None:
        if call.training or backend_state.refusal:
            return backend_state.refusal or IN_TRAINING
        with backend_state.lock:
            model = self._model_for(call, backend_state)
        model.run(call)
        return None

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
        constants = [i for i in self._weights if i not in variants.restless and not inputs[i]._shared]
        model = _Model(self, call, variants.shapes, constants)
        self.activity.compilations += 1
        others = [other for other in variants.models if other.addresses != model.addresses]
        variants.models = [model, *others][:MOST_WEIGHT_SETS]
        return model
