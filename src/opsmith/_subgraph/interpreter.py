"""Runs a region's own graph operator by operator: for backward, and whenever its backend cannot."""

from collections.abc import Collection, Hashable, Sequence

from .. import _core
from .._backprop import Request, Sink, backpropagate, in_node
from ..base import MXNetError
from ..ndarray import NDArray
from ..symbol._graph import Graph
from ..symbol._program import steps_of


class Interpreter:
    """Unlike an executor's Program, it is bound to no arrays, since a region's may differ at each call."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._steps = steps_of(graph)
        self._last_use = {
            value: operation
            for operation in graph.operations
            for value in (*operation.outputs, *operation.inputs)
        }
        self._read_by_backward: set[int] = set()
        for _, op, inputs, outputs in graph.operations:
            self._read_by_backward.update(inputs if op.backward_reads_inputs else ())
            self._read_by_backward.update(outputs if op.backward_reads_outputs else ())
        self._values: dict[Hashable | None, NDArray] = {}

    def forward(
        self, inputs: Sequence[NDArray], outputs: Sequence[NDArray], training: bool, device: int
    ) -> None:
        graph = self._graph
        values = self._values = dict(zip(graph.variables.values(), inputs, strict=True))
        destinations = dict(zip(graph.outputs, outputs, strict=True))
        for step, operation in zip(self._steps, graph.operations, strict=True):
            call = _core.Call(
                [values[value] for value in operation.inputs],
                [destinations.get(value) for value in operation.outputs],
                state=step.state,
                training=training,
                device=device,
            )
            try:
                _core.run_forward(step.op, call)
            except MXNetError as error:
                in_node(error, step.node_name)
                raise
            step.state = call.state
            values.update(zip(operation.outputs, call.outputs, strict=True))
            for value in (*operation.inputs, *operation.outputs):
                is_needed = value in self._read_by_backward or value in destinations
                if self._last_use[value] is operation and not is_needed:
                    values[value] = values[value]._hollow()  # frees its memory
        # No operator has written an output that repeats another, or that is simply one of the inputs.
        for value, output in zip(graph.outputs, outputs, strict=True):
            if output is not destinations[value] or graph.entries[value].node.op is None:
                _core.assign(output, values[value])

    def backward(self, call: _core.Call, outputs: Collection[int]) -> list[int]:
        """Differentiate these outputs of the latest forward, and return the inputs that were reached."""
        graph, values = self._graph, self._values
        # The call's own inputs and outputs are the ones known to be intact.
        values.update(zip(graph.outputs, call.outputs, strict=True))
        values.update(zip(graph.variables.values(), call.inputs, strict=False))
        for step in self._steps:
            step.inputs = [values[key] for key in step.input_keys]
            step.outputs = [values[key] for key in step.output_keys]

        sinks: dict[Hashable, Sink] = {
            value: Sink(gradient, Request(request))
            for value, gradient, request in zip(
                graph.variables.values(), call.input_grads, call.requests, strict=False
            )
            if request != Request.null
        }
        output_grads = call.output_grads
        heads = [(graph.outputs[position], output_grads[position]) for position in outputs]
        reached = backpropagate(self._steps, heads, sinks, call.training)
        return [position for position, value in enumerate(graph.variables.values()) if value in reached]
