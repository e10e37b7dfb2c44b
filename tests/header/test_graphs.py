"""JSON values, graphs, passes and selectors, with Python's json module as the judge."""

import ctypes
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from .host import LibraryError, array, attr_arguments


def node(op, name, *producers, **more):
    return {
        "op": op,
        "name": name,
        "inputs": [[producer, 0, 0] for producer in producers],
        "attrs": {},
        **more,
    }


def chain(length):
    nodes = [node("null", "x"), *(node("exp", f"n{i}", i - 1) for i in range(1, length))]
    return {"nodes": nodes, "arg_nodes": [0], "heads": [[length - 1, 0, 0]]}


def test_a_graph_survives_a_round_trip(library):
    awkward = {"__init__": '["zero", {}]', "path": "C:\\", "text": "é 😀\n\x01", "": ""}
    nodes = [
        node("null", "x", attrs=awkward),
        node("exp", "left", 0),
        node("fused", "right", 0, subgraphs=[chain(3)]),
        node("add", "sum", 1, 2),
    ]
    graph = {
        "nodes": nodes,
        "arg_nodes": [0],
        "heads": [[3, 0, 0], [2, 1, 0]],
        "attrs": {"v": ["int", 10901]},
    }
    result = library.run_pass("inspect", graph)
    assert result.pop("order") == ["sum", "left", "right", "x"]  # Consumers first, as in MXNet.
    assert result == graph


def test_a_long_graph_needs_no_deep_stack(libraries):
    graph = chain(40_000)
    threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(libraries["prebuilt"].run_pass, "inspect", graph).result()
    finally:
        threading.stack_size(0)
    assert result["nodes"] == graph["nodes"]
    assert result["order"] == [each["name"] for each in reversed(graph["nodes"])]


def test_an_added_node_is_written_before_its_consumer(library):
    result = library.run_pass("insert", chain(2))
    assert result["nodes"] == [node("null", "x"), node("negative", "added", 0), node("exp", "n1", 1)]
    assert result["heads"] == [[2, 0, 0]]


def test_a_cycle_is_refused(library):
    with pytest.raises(LibraryError, match="cycle through 'n1'"):
        library.run_pass("insert", chain(2), cycle=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "invalid JSON"),
        (json.dumps(chain(2))[:-9], "invalid JSON"),
        ("[" * 100_000, "nesting"),
        ('{"heads": []}', "'nodes' is missing"),
        (json.dumps({"nodes": [node("exp", "early", 0)], "heads": []}), "names no earlier node"),
        (json.dumps({**chain(1), "heads": [[-1, 0]]}), "names no earlier node"),
    ],
    ids=["empty", "cut short", "too deep", "no nodes", "self edge", "negative head"],
)
def test_an_invalid_graph_is_refused(library, text, message):
    with pytest.raises(LibraryError, match=message):
        library.run_pass("inspect", text)


@pytest.mark.parametrize(
    "value", [[-1, 2.5e-8, 2**40], {"a": [True, False, None], "b": {}}, "\\", [[], [[]]]]
)
def test_json_values(library, value):
    assert library.run_pass("inspect", chain(1), parse=json.dumps(value, indent=2))["parsed"] == value


@pytest.mark.parametrize("text", ["[1,]", '{"a" 1}', '"\\ud83d"', '"\\u12"', '"open', "1 2"])
def test_malformed_json_gives_no_value_and_a_message(library, text):
    seen = library.dll._msgSize()
    assert library.run_pass("inspect", chain(1), parse=text)["parsed"] is None
    assert library.message(seen).startswith("invalid JSON")


def test_annotations(library):
    result = library.run_pass("inspect", chain(1), shapes="[[1],[2,3],[]]", dtypes="[0,-1]", parse="[[None]]")
    assert (result["shape"], result["dtype"], result["parsed"]) == ("[2,3]", "-1", [[]])
    with pytest.raises(LibraryError, match="has no item 1"):
        library.run_pass("inspect", chain(1), shapes="[[2,3]]")


def test_a_selector_keeps_its_graph(library):
    dll = library.dll
    strategy, supported, create, review, op = (ctypes.c_void_p() for _ in range(5))
    dll._partRegGet(0, 0, *map(ctypes.byref, (strategy, supported, create, review, op)))
    assert (supported.value, review.value, ctypes.string_at(op)) == (None, None, b"counter")
    selector = ctypes.c_void_p()
    text = json.dumps(chain(3)).encode()
    library.call("_partCallCreateSelector", create, text, ctypes.byref(selector), *attr_arguments({}))

    selected = ctypes.c_int()
    for node_id, expected in [(0, 0), (1, 1), (99, 0)]:  # The last one throws inside the selector.
        dll._partCallSelect(selector, node_id, ctypes.byref(selected))
        assert selected.value == expected

    kept, count = ctypes.POINTER(ctypes.c_int)(), ctypes.c_int()
    dll._partCallFilter(selector, array(ctypes.c_int, [1, 2]), 2, ctypes.byref(kept), ctypes.byref(count))
    assert kept[: count.value] == [1, 2]
