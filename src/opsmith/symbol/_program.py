"""A graph made ready to run on particular arrays, with its buffers, states and calls laid out."""

from collections.abc import Collection, Hashable, Mapping, Sequence

from .. import _core
from .._backprop import Sink, Step, backpropagate, in_node, steps_between
from .._dtypes import UINT8
from ..base import MXNetError
from ..ndarray import NDArray
from ._graph import Graph
from ._memory_plan import Spec, plan_memory


def infer_specs(graph: Graph, variables: Mapping[str, Spec]) -> dict[int, Spec]:
    """The shape, dtype and storage type of every value, when those of all variables are known."""
    specs = {value: variables[name] for name, value in graph.variables.items()}
    for node, op, inputs, outputs in graph.operations:
        try:
            found = _core.infer_outputs(op, [specs[value] for value in inputs])
        except MXNetError as error:
            in_node(error, node.name)
            raise
        specs.update(zip(outputs, found, strict=True))
    return specs


def steps_of(graph: Graph) -> list[Step]:
    return [Step(op, inputs, outputs, node_name=node.name) for node, op, inputs, outputs in graph.operations]


def _read_by_backward(graph: Graph, steps: Sequence[Step], backward_steps: Sequence[Step]) -> set[int]:
    """The values that forward must keep, because a backward step will read them."""
    needed = set(backward_steps)
    values: set[int] = set()
    for step, operation in zip(steps, graph.operations, strict=True):
        if step in needed and step.op.has_backward:
            values.update(operation.inputs if step.op.backward_reads_inputs else ())
            values.update(operation.outputs if step.op.backward_reads_outputs else ())
    return values


class Program:
    """All that can be decided before the first run is decided here, so forward is a bare list of calls."""

    def __init__(
        self, graph: Graph, variables: Mapping[str, NDArray], differentiated: Collection[str], device: int
    ) -> None:
        """`differentiated` names the variables whose gradients backward may be asked for."""
        self.graph = graph
        steps = steps_of(graph)
        sources = [graph.variables[name] for name in differentiated]
        self._backward_steps, _ = steps_between(steps, sources, graph.outputs)
        read_by_backward = _read_by_backward(graph, steps, self._backward_steps)

        self._allocate(variables, read_by_backward | set(graph.outputs), device)
        self._prepare_calls(steps, device)

        # Of what backward reads, the user can reach the arguments and the outputs, and may write to them.
        self._watched = read_by_backward & {*graph.arguments.values(), *graph.outputs}
        self._snapshots: dict[Hashable, _core.Snapshot] | None = None

    def _allocate(self, variables: Mapping[str, NDArray], kept: Collection[int], device: int) -> None:
        """Give every value an array. Most are views of a few buffers."""
        graph = self.graph
        specs = infer_specs(graph, {name: (x.shape, x._dtype, x._stype) for name, x in variables.items()})
        plan = plan_memory(graph, specs, kept)
        self.buffers = [_core.allocate((size,), UINT8, device=device) for size in plan.buffer_sizes]
        self.arrays = {value: variables[name] for name, value in graph.variables.items()}
        for value, (shape, dtype, stype) in specs.items():
            if value in plan.buffer_of:
                self.arrays[value] = self.buffers[plan.buffer_of[value]]._view(shape, dtype, 0)
            elif value not in self.arrays:  # a sparse one, whose size is not known in advance
                self.arrays[value] = _core.allocate(shape, dtype, stype, device)
        self.outputs = [self.arrays[value] for value in graph.outputs]
        for value in set(graph.outputs) & set(plan.buffer_of):
            self.arrays[value][...] = 0  # they can be looked at before the first run

    def _prepare_calls(self, steps: Sequence[Step], device: int) -> None:
        """Make each node's call, and the state that it shares with its backward step."""
        self._calls = []
        for step, (node, op, inputs, outputs) in zip(steps, self.graph.operations, strict=True):
            call = _core.Call(
                [self.arrays[v] for v in inputs], [self.arrays[v] for v in outputs], device=device
            )
            try:
                _core.ensure_state(op, call)
            except MXNetError as error:
                in_node(error, node.name)
                raise
            step.state = call.state
            self._calls.append((op, call, node.name))

    def forward(self, training: bool) -> None:
        self._snapshots = None
        for op, call, node_name in self._calls:
            call.training = training
            try:
                _core.run_forward(op, call)
            except MXNetError as error:
                in_node(error, node_name)
                raise
        self._snapshots = {value: _core.Snapshot(self.arrays[value]) for value in self._watched}

    def backward(self, output_grads: Sequence[NDArray], sinks: Mapping[str, Sink], training: bool) -> None:
        snapshots = self._snapshots
        if snapshots is None:
            raise MXNetError("backward needs the values of a forward pass, and none has finished")

        def saved(values: Sequence[Hashable], is_read: bool) -> list[_core.Snapshot | NDArray]:
            arrays: Mapping[Hashable, NDArray] = self.arrays  # type: ignore[assignment]
            return [
                snapshots.get(value, arrays[value]) if is_read else arrays[value]._hollow()
                for value in values
            ]

        for step in self._backward_steps:
            step.inputs = saved(step.input_keys, step.op.backward_reads_inputs)
            step.outputs = saved(step.output_keys, step.op.backward_reads_outputs)
        heads = list(zip(self.graph.outputs, output_grads, strict=True))
        by_value: dict[Hashable, Sink] = {self.graph.variables[name]: sink for name, sink in sinks.items()}
        backpropagate(self._backward_steps, heads, by_value, training)
