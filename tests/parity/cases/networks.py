"""The layers of saved networks."""

from itertools import product

import numpy as np

from parity.cases import FLOATS, INTEGERS, Case, any_shape, values

BOOLEANS = (False, True)


def numbers(rng, low, high, count):
    return tuple(rng.integers(low, high, count, endpoint=True).tolist())


def convolutions(rng):
    for rank, groups, no_bias in product((1, 2, 3), (1, 2, 4), BOOLEANS):
        kernel, dilate = numbers(rng, 1, 3, rank), numbers(rng, 1, 2 if rank < 3 else 1, rank)
        dtype = "float32" if rank == 3 or no_bias else "float64"  # MXNet has no 3-d kernel for float64
        shapes = [(2, 4, *numbers(rng, 5, 8, rank)), (8, 4 // groups, *kernel), (8,)][: 3 - no_bias]
        attributes = {
            "kernel": kernel,
            "dilate": dilate,
            "stride": numbers(rng, 1, 3, rank),
            "pad": numbers(rng, 0, 2, rank),
            "num_filter": 8,
            "num_group": groups,
            "no_bias": no_bias,
        }
        inputs = [values(rng, shape, dtype, -1, 1) for shape in shapes]
        yield Case("Convolution", inputs, attributes, gradient=False)
    hints = {"workspace": 256, "cudnn_tune": "off", "cudnn_off": True, "layout": "NCHW"}
    inputs = [values(rng, shape) for shape in [(1, 3, 4, 5), (2, 3, 1, 1), (2,)]]
    yield Case("Convolution", inputs, {"kernel": (1, 1), "num_filter": 2, **hints}, gradient=False)


def poolings(rng):
    kinds = [("max", {}), ("sum", {}), ("avg", {}), ("avg", {"count_include_pad": False})]
    for rank, (pool_type, more), dtype in product((1, 2, 3), kinds, ("float32", "float64")):
        data = values(rng, (2, 3, *numbers(rng, 5, 9, rank)), dtype)
        for convention in ("valid", "full"):
            attributes = {
                "kernel": numbers(rng, 3, 4, rank),
                "stride": numbers(rng, 1, 2, rank),
                "pad": numbers(rng, 0, 1, rank),
                "pool_type": pool_type,
                "pooling_convention": convention,
            }
            yield Case("Pooling", [data], attributes | more, gradient=False, training=False)
        attributes = {"kernel": (7,) * rank, "global_pool": True, "pool_type": pool_type}
        yield Case("Pooling", [data], attributes, gradient=False, training=False)
    # The last window lies wholly outside the image.
    attributes = {"kernel": (1, 1), "stride": (3, 3), "pooling_convention": "full"}
    yield Case("Pooling", [values(rng, (1, 1, 5, 5), "float64")], attributes, gradient=False, training=False)


def normalizations(rng):
    for dtype, fix_gamma, axis in product(FLOATS, BOOLEANS, (1, -1)):
        data = values(rng, (4, *any_shape(rng, rng.integers(1, 4))), dtype)
        wide = "float32" if dtype == "float16" else dtype
        rest = [values(rng, data.shape[axis], wide, 0.5, 2) for _ in range(4)]
        if fix_gamma:
            rest[0][...] = 1  # MXNet overwrites it with ones, and we leave it alone
        attributes = {"fix_gamma": fix_gamma, "axis": axis, "eps": 0.01}
        yield Case("BatchNorm", [data, *rest], attributes, gradient=False, training=False)
        yield Case("BatchNorm", [data, *rest], attributes, gradient=False)
        yield Case("BatchNorm", [data, *rest], attributes | {"use_global_stats": True}, gradient=False)
    for mode in ("instance", "channel", "spatial"):
        yield Case("L2Normalization", [values(rng, (2, 3, 4, 5))], {"mode": mode})


def activations(rng):
    for dtype in FLOATS:
        # MXNet computes some of these in float32, whatever the dtype. tests/builtins checks float64.
        tolerance = 1e-6 if dtype == "float64" else None
        for act_type in ("relu", "sigmoid", "softrelu", "softsign", "tanh"):
            yield Case(
                "Activation",
                [values(rng, any_shape(rng), dtype)],
                {"act_type": act_type},
                tolerance=tolerance,
            )
        yield Case("LeakyReLU", [values(rng, any_shape(rng), dtype)], tolerance=tolerance)
        yield Case("LeakyReLU", [values(rng, any_shape(rng), dtype)], {"slope": 1.5}, tolerance=tolerance)
        for shape, gamma in [((2, 3), (3,)), ((2, 3, 2, 3), (3,)), ((2, 3, 2), (1,)), ((2, 3), (2, 3))]:
            inputs = [values(rng, shape, dtype, -1, 1), values(rng, gamma, dtype)]
            yield Case("LeakyReLU", inputs, {"act_type": "prelu"}, tolerance=tolerance)
        yield Case(
            "Dropout", [values(rng, any_shape(rng), dtype)], {"p": 0.4}, gradient=False, training=False
        )
    yield Case("Dropout", [values(rng, (3, 4))], {"p": 0})

    for shape in [(2, 5), (2, 3, 4), (2, 3, 4, 5)]:
        data = values(rng, shape)
        if len(shape) == 2:
            yield Case("SoftmaxActivation", [data])
        else:
            yield Case("SoftmaxActivation", [data], {"mode": "channel"})
            label = np.zeros(shape[:1] + shape[2:], "float32")
            yield Case("SoftmaxOutput", [data, label], {"multi_output": True}, gradient=False)
        for preserve_shape in BOOLEANS:
            label = np.zeros(shape[:-1], "float32")
            yield Case("SoftmaxOutput", [data, label], {"preserve_shape": preserve_shape}, gradient=False)


def pieces(rng):
    for dtype in FLOATS + INTEGERS:
        yield Case("Flatten", [values(rng, any_shape(rng), dtype)])
        yield Case("add_n", [values(rng, (2, 3), dtype, -1, 1) for _ in range(3)])
        yield Case("Concat", [values(rng, (2, length, 3), dtype) for length in (1, 4, 2)])
        yield Case("Concat", [values(rng, (2, length), dtype) for length in (3, 1)], {"dim": -1})
        data = values(rng, (2, 6, 3), dtype)
        yield Case("SliceChannel", [data], {"num_outputs": 2})
        yield Case("SliceChannel", [data], {"num_outputs": 3, "axis": -1, "squeeze_axis": True})
    yield Case("SliceChannel", [values(rng, (3,))], {"num_outputs": 3, "axis": 0, "squeeze_axis": True})
    images = values(rng, (2, 3, 6, 7))
    yield Case("UpSampling", [images], {"scale": 2, "sample_type": "nearest"})
    yield Case("Crop", [images], {"h_w": (3, 4), "offset": (1, 2)})
    yield Case("Crop", [images], {"h_w": (3, 4), "center_crop": True})
    yield Case("Crop", [images, values(rng, (2, 1, 5, 5))], gradient=False)  # MXNet leaves one unwritten


def cases(rng):
    for group in (convolutions, poolings, normalizations, activations, pieces):
        yield from group(rng)
