"""Partitioners and passes, as both runtimes can run them."""

import json

import numpy as np


def _structure(graph):
    """The wiring of a symbol's JSON, and those attributes that the host or a backend wrote."""
    kept = (
        "__ext_shape__",
        "__ext_dtype__",
        "isArg",
        "argName",
        "isAux",
        "seen",
        "__seen__",
        "fused_operators",
    )
    nodes = [
        {
            "op": node["op"],
            "name": node["name"],
            "inputs": [edge[:2] for edge in node["inputs"]],
            "attrs": {key: text for key, text in node.get("attrs", {}).items() if key in kept},
            "subgraphs": [_structure(inner) for inner in node.get("subgraphs", ())],
        }
        for node in graph["nodes"]
    ]
    return {"nodes": nodes, "heads": [edge[:2] for edge in graph["heads"]]}


def elementwise(mx):
    """A value with several consumers, an unsupported operator on a cycle, and two outputs."""
    x, y = mx.sym.var("x"), mx.sym.var("y")
    product = mx.sym.elemwise_mul(mx.sym.exp(x, name="1exp"), x, name="1product")
    outside = mx.sym.softmax(product, name="softmax")
    total = mx.sym.elemwise_add(mx.sym.relu(outside, name="any_relu"), product, name="1total")
    last = mx.sym.elemwise_sub(mx.sym.sigmoid(total, name="2sigmoid"), y, name="2last")
    return mx.sym.Group([last, total]), {"x": (2, 3), "y": (2, 3)}


def chain(mx):
    x = mx.sym.var("x")
    for name in ("exp", "sqrt", "log", "softmax", "square", "negative"):
        x = getattr(mx.sym, name)(x, name=name)
    return x, {"x": (2, 3)}


def convolutional(mx):
    x = mx.sym.var("x")
    for index, no_bias in enumerate([True, False]):
        x = mx.sym.Convolution(x, kernel=(3, 3), num_filter=4, no_bias=no_bias, name=f"conv{index}")
        x = mx.sym.BatchNorm(x, fix_gamma=no_bias, name=f"norm{index}")
        x = mx.sym.relu(x, name=f"relu{index}")
    return x, {"x": (2, 3, 7, 7)}


def _arrays(mx, symbol, shapes):
    rng = np.random.default_rng(0)
    arg_shapes, _, aux_shapes = symbol.infer_shape(**shapes)
    return [
        {name: mx.nd.array(rng.uniform(0.1, 1, shape)) for name, shape in zip(names, found, strict=True)}
        for names, found in (
            (symbol.list_arguments(), arg_shapes),
            (symbol.list_auxiliary_states(), aux_shapes),
        )
    ]


def _outputs(mx, symbol, args, aux):
    return [output.asnumpy() for output in symbol.bind(mx.cpu(), args, aux_states=aux).forward()]


def optimize(mx, network, backends, infer=True, **options):
    symbol, shapes = network(mx)
    args, aux = _arrays(mx, symbol, shapes)
    before = _outputs(mx, symbol, args, aux)
    for backend in backends:
        symbol = symbol.optimize_for(backend, args, aux, skip_infer=not infer, **options)
    return {
        "before": before,
        "after": _outputs(mx, symbol, args, aux),
        "json": symbol.tojson(),
        "structure": _structure(json.loads(symbol.tojson())),
        "outputs": symbol.list_outputs(),
        "parameters": {name: array.asnumpy() for name, array in {**args, **aux}.items()},
    }


def run_saved(mx, text, parameters):
    arrays = {name: mx.nd.array(value) for name, value in parameters.items()}
    return _outputs(mx, mx.sym.load_json(text), arrays, arrays)


def through_a_block(mx, backends, prefix):
    """Each backend in turn on a SymbolBlock, which is then exported and imported."""
    symbol, shapes = convolutional(mx)
    args, aux = _arrays(mx, symbol, shapes)
    image = args.pop("x")
    mx.sym.tanh(symbol * 0.01).save(f"{prefix}-plain.json")
    mx.nd.save(f"{prefix}-plain.params", {**args, **aux})
    block = mx.gluon.SymbolBlock.imports(f"{prefix}-plain.json", ["x"], f"{prefix}-plain.params")
    for backend in backends:
        mx.nd.waitall()  # MXNet would show a pass arrays that it has not finished writing
        block.optimize_for(image, backend=backend)
    output = block(image).asnumpy()
    block.export(prefix)
    imported = mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", ["x"], f"{prefix}-0000.params")
    return output, imported(image).asnumpy(), sorted(mx.nd.load(f"{prefix}-0000.params"))


def gradients(mx, backend, **options):
    symbol, shapes = elementwise(mx)
    args, _ = _arrays(mx, symbol, shapes)
    grads = {name: mx.nd.zeros_like(array) for name, array in args.items()}
    executor = (symbol.optimize_for(backend, args, **options) if backend else symbol).bind(
        mx.cpu(), args, grads
    )
    executor.backward([mx.nd.ones_like(output) for output in executor.forward(is_train=True)])
    return {name: array.asnumpy() for name, array in grads.items()}
