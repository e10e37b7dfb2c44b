"""Graphs to partition, and the judge: the graph as it was before."""

import numpy as np

import opsmith as mx

SHAPE = (2, 4)


def random_graph(rng, size):
    """Shared values, several outputs, repeated heads, and only a handful of names."""
    values = [mx.sym.var(name) for name in ("w", "w1", "x", "x")]

    def pick():
        return values[max(0, len(values) - rng.geometric(0.25))]

    for _ in range(size):
        name, kind = str(rng.choice(["a", "b", "w"])), rng.integers(7)
        if kind < 2:
            values.append([mx.sym.tanh, mx.sym.sigmoid][kind](pick(), name=name))
        elif kind < 5:
            function = [mx.sym.elemwise_add, mx.sym.elemwise_sub, mx.sym.elemwise_mul][kind - 2]
            values.append(mx.sym.tanh(function(pick(), pick(), name=name), name=name))
        elif kind == 5:
            values.extend(mx.sym.split(mx.sym.concat(pick(), pick(), dim=1), num_outputs=2, name=name))
        else:
            values.append(mx.sym.BlockGrad(pick(), name=name) * 0.5)
    return mx.sym.Group([values[-1], pick(), pick(), values[rng.integers(len(values))]])


def random_arrays(symbol, seed=0, dtype=np.float32, **shapes):
    """`args` and `aux` for a symbol. Auxiliary states are positive, since some are variances."""
    rng = np.random.default_rng(seed)
    arg_shapes, _, aux_shapes = symbol.infer_shape(**(shapes or dict.fromkeys(symbol.list_inputs(), SHAPE)))
    return [
        {
            name: mx.nd.array(rng.uniform(low, 1, shape), dtype=dtype)
            for name, shape in zip(*pair, strict=True)
        }
        for low, pair in (
            (-1, (symbol.list_arguments(), arg_shapes)),
            (0.5, (symbol.list_auxiliary_states(), aux_shapes)),
        )
    ]


def forward(symbol, args, aux=None):
    return [output.asnumpy() for output in symbol.bind(mx.cpu(), args, aux_states=aux).forward()]


def results(symbol, args, aux=None, is_train=False, grad_req="write"):
    """The outputs, gradients and auxiliary states after two rounds of forward and backward."""
    states = {name: array.copy() for name, array in (aux or {}).items()}
    gradients = {name: mx.nd.ones_like(array) for name, array in args.items()}
    executor = symbol.bind(mx.cpu(), args, gradients, grad_req, states)
    rng = np.random.default_rng(1)
    for _ in range(2):
        outputs = executor.forward(is_train)
        executor.backward([mx.nd.array(rng.normal(size=x.shape), dtype=x.dtype) for x in outputs])
    named = dict(enumerate(outputs)) | {f"d{name}": x for name, x in gradients.items()} | states
    return {name: array.asnumpy() for name, array in named.items()}


def assert_same_results(partitioned, original, *args, tolerance=1e-5, **kwargs):
    actual, expected = results(partitioned, *args, **kwargs), results(original, *args, **kwargs)
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, tolerance, tolerance, err_msg=str(name), strict=True)


def regions(symbol):
    return [region.operators for region in mx.subgraph.report(symbol).regions]


def conv_net():
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, name="conv")
    x = mx.sym.relu(mx.sym.BatchNorm(x, fix_gamma=False, name="norm"))
    return mx.sym.FullyConnected(x, num_hidden=3, name="dense")
