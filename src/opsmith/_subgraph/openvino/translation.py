"""Decides which nodes OpenVINO may have, and turns a graph of them into an OpenVINO model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._dtypes import FLOAT32, UNKNOWN, dtype_name
from ...ndarray import NDArray
from ...symbol._graph import Graph, Node
from ..job import Facts
from ..partition import Unsupported
from . import elementwise, network  # noqa: F401 (they fill RULES)
from .package import openvino
from .rules import RULES, Site, Value, opset, reshape

_LEFT_OUT = dict.fromkeys(
    ("_mod", "_mod_scalar", "_rmod_scalar", "broadcast_mod"),
    "OpenVINO's remainder is wrong for a large quotient",
) | dict.fromkeys(("_random_normal", "_random_uniform"), "it draws random numbers")


def check_node(node: Node, graph: Graph, facts: Facts) -> None:
    """Raises Unsupported unless OpenVINO would get the node right, as far as the facts can tell."""
    assert node.definition is not None
    if node.definition.library is not None or node.definition.name == "Custom":
        raise Unsupported("it is a custom operator, whose code OpenVINO cannot see")
    if node.definition.name not in RULES:
        raise Unsupported(_LEFT_OUT.get(node.definition.name, "it has no translation to OpenVINO"))
    if objection := RULES[node.definition.name].objection(node.op):
        raise Unsupported(objection)
    for value in (graph.values[entry] for entry in (*node.inputs, *node.outputs)):
        shape, dtype = facts.shapes[value], facts.dtypes[value]
        if dtype not in (FLOAT32, UNKNOWN):
            # OpenVINO would compute float64 in float32, truncate int64, and round integer quotients down.
            raise Unsupported(f"it uses {dtype_name(dtype)}, and only float32 is handed to OpenVINO")
        if value in facts.sparse_variables:
            raise Unsupported("it reads a sparse array")
        if shape is not None and (not shape or 0 in shape):
            raise Unsupported(f"it uses an array of shape {shape}")


def weight_inputs(graph: Graph) -> list[int]:
    """The positions of a region's inputs that are parameters of the model, used only as weights."""
    others = set(graph.outputs)
    for node, _, inputs, _ in graph.operations:
        rule = RULES.get(node.definition.name) if node.definition else None
        others.update(value for index, value in enumerate(inputs) if not rule or index not in rule.weights)
    return [
        position
        for position, value in enumerate(graph.variables.values())
        if value not in others and graph.entries[value].node.attributes.get("isArg") == "True"
    ]


def translate(graph: Graph, shapes: Sequence[Any], constants: Mapping[int, NDArray]) -> Any:
    """`shapes` go by value, and `constants` by input. The model's parameters are the other inputs."""
    ops = opset()
    values: dict[int, Value] = {}
    parameters = []
    for position, value in enumerate(graph.variables.values()):
        if position in constants:
            values[value] = ops.constant(constants[position]._numpy())
        else:
            values[value] = ops.parameter(list(shapes[value]), np.float32)
            parameters.append(values[value])

    for node, op, inputs, outputs in graph.operations:
        assert node.definition is not None
        site = Site(
            op, [values[v] for v in inputs], [shapes[v] for v in inputs], [shapes[v] for v in outputs]
        )
        translated = RULES[node.definition.name].translate(ops, site)
        for value, result in zip(
            outputs, translated if isinstance(translated, list) else [translated], strict=True
        ):
            values[value] = result if tuple(result.shape) == shapes[value] else reshape(result, shapes[value])
    # OpenVINO takes a result that is directly a parameter for the same tensor, and would never copy it.
    results = [ops.result(reshape(values[value], shapes[value])) for value in graph.outputs]
    return openvino().Model(results, parameters)
