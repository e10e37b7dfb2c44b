"""The three ways in which a block applies its graph: through an executor, recorded, and to symbols."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._autodiff.tape import invoke
from .._base import _core
from .._graph.nodes import Entry, Graph
from ..context import cpu
from ..ndarray import NDArray
from ..symbol import Symbol


class Binding:
    """An executor for one set of input shapes. It shares the parameters, and copies inputs and outputs."""

    def __init__(
        self,
        symbol: Symbol,
        inputs: Mapping[str, NDArray],
        parameters: Mapping[str, NDArray],
        labels: Mapping[str, NDArray],
    ) -> None:
        self._parameters = list(parameters.values())
        self._inputs = {name: _core.copy_as(array, array._stype) for name, array in inputs.items()}
        self._mutated = [name for name in inputs if name in symbol._graph.auxiliary_states]
        arrays = {**labels, **parameters, **self._inputs}
        device = next((array._device for array in inputs.values()), 0)
        self._executor = symbol.bind(cpu(device), arrays, grad_req="null", aux_states=arrays)

    def holds(self, parameters: Sequence[NDArray | None]) -> bool:
        """False once a parameter has been given another array, as happens when its dtype changes."""
        return all(map(operator.is_, parameters, self._parameters))

    def run(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        for name, array in inputs.items():
            _core.assign(self._inputs[name], array)
        outputs = self._executor.forward(is_train=_core.is_training())
        for name in self._mutated:
            _core.assign(inputs[name], self._inputs[name])
        return [_core.copy_as(output, output._stype) for output in outputs]


def run_recorded(graph: Graph, own: Mapping[str, NDArray], inputs: Mapping[str, NDArray]) -> list[NDArray]:
    """One eager call for each node. An executor would keep only the latest call's values for backward."""
    variables = {name: x if name in graph.arguments else x.detach() for name, x in own.items()} | dict(inputs)
    given = (variables[name] for name in graph.variables)
    arrays = graph.propagate(given, lambda operation, inputs: invoke(operation.op, inputs))
    # A variable that is itself an output must not be handed out as it is.
    is_variable = set(graph.variables.values())
    return [arrays[value].copy() if value in is_variable else arrays[value] for value in graph.outputs]


def substituted(symbol: Symbol, replacements: Mapping[str, Entry]) -> Symbol:
    """The same graph, fed by other entries in place of some variables."""
    graph = symbol._graph
    variables = (replacements.get(name, graph.entries[value]) for name, value in graph.variables.items())
    entries = graph.propagate(
        variables, lambda each, inputs: replace(each.node, inputs=tuple(inputs)).outputs
    )
    return Symbol([entries[value] for value in graph.outputs])


def unread_labels(graph: Graph) -> list[str]:
    """The variables that feed nothing but the label of a SoftmaxOutput, which matters only in training."""
    labels: set[int] = set()
    read = set(graph.outputs)
    for node, op, inputs, _ in graph.operations:
        positions = [1] if op.name == "SoftmaxOutput" else []
        if len(node.subgraphs) == 1:
            inner = Graph(node.subgraphs[0])
            inner_labels = unread_labels(inner)
            positions = [index for index, name in enumerate(inner.variables) if name in inner_labels]
        for index, value in enumerate(inputs):
            (labels if index in positions else read).add(value)
    return [name for name, value in graph.variables.items() if value in labels and value not in read]
