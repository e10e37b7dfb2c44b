"""The layers of saved networks, against their definitions written out. tests/parity has MXNet's word."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opsmith as mx
from opsmith._builtins import windows

rng = np.random.default_rng(0)


def double(values):
    return mx.nd.array(values, dtype="float64")


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def direct_convolution(data, weight, stride, pad, dilate, groups):
    padded = np.pad(data, [(0, 0), (0, 0), (pad[0],) * 2, (pad[1],) * 2])
    spans = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilate, strict=True)]
    tops, lefts = (range(0, padded.shape[2 + axis] - spans[axis] + 1, stride[axis]) for axis in (0, 1))
    out = np.zeros((len(data), len(weight), len(tops), len(lefts)))
    for image, channel, row, column in np.ndindex(out.shape):
        group = np.split(padded[image], groups)[channel // (len(weight) // groups)]
        window = group[:, tops[row] :, lefts[column] :][:, : spans[0] : dilate[0], : spans[1] : dilate[1]]
        out[image, channel, row, column] = (window * weight[channel]).sum()
    return out


@given(pairs(1, 3), pairs(1, 3), pairs(0, 2), pairs(1, 2), st.sampled_from([1, 2, 4]), st.integers(0, 13))
def test_convolution_in_tiles_of_any_size(kernel, stride, pad, dilate, groups, tile_bits):
    data, weight = rng.normal(size=(3, 4, 7, 5)), rng.normal(size=(4, 4 // groups, *kernel))
    bias = rng.normal(size=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "TILE_ELEMENTS", 2**tile_bits)
        attributes = {"kernel": kernel, "stride": stride, "pad": pad, "dilate": dilate, "num_group": groups}
        actual = mx.nd.Convolution(*map(double, (data, weight, bias)), num_filter=4, **attributes)
    expected = direct_convolution(data, weight, stride, pad, dilate, groups) + bias[:, None, None]
    np.testing.assert_allclose(actual.asnumpy(), expected, atol=1e-12, strict=True)


def test_float16_is_summed_in_float32():
    ones = mx.nd.ones((1, 4096, 1, 1), dtype="float16")  # a float16 sum would stall at 2048
    assert mx.nd.Convolution(ones, ones, kernel=(1, 1), num_filter=1, no_bias=True).asscalar() == 4096
    image = ones.reshape(1, 1, 64, 64)
    assert mx.nd.Pooling(image, global_pool=True, pool_type="sum").asscalar() == 4096


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"pool_type": "max"}, [-1, -2]),
        ({"pool_type": "max", "pooling_convention": "full"}, [-1, -2, -4]),
        ({"pool_type": "sum"}, [-3, -9]),
        ({"pool_type": "avg", "pooling_convention": "full"}, [-1, -3, -2]),
        ({"pool_type": "avg", "pooling_convention": "full", "count_include_pad": False}, [-1.5, -3, -4]),
        ({"pool_type": "avg", "global_pool": True}, [-2.5]),
    ],
)
def test_pooling_at_the_edges(attributes, expected):
    pooled = mx.nd.Pooling(double([[[-1, -2, -3, -4]]]), kernel=3, stride=2, pad=1, **attributes)
    assert pooled.asnumpy().tolist() == [[expected]]


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("pool_type", ["max", "sum", "avg"])
@given(st.data(), st.sampled_from(["valid", "full"]), st.booleans())
def test_pooling_window_by_window(rank, pool_type, source, convention, count_include_pad):
    kernel, stride, pad = (source.draw(st.tuples(*[st.integers(low, 3)] * rank)) for low in (1, 1, 0))
    image = rng.choice([-np.inf, -2, -1, 1, 3], rng.integers(3, 6, rank))
    attributes = {"kernel": kernel, "stride": stride, "pad": pad, "count_include_pad": count_include_pad}
    pooled = mx.nd.Pooling(
        double(image[None, None]), pool_type=pool_type, pooling_convention=convention, **attributes
    ).asnumpy()[0, 0]

    padded, expected = np.pad(image, np.transpose([pad, pad]), constant_values=np.nan), np.empty(pooled.shape)
    for place in np.ndindex(pooled.shape):
        starts = np.multiply(place, stride)
        window = padded[*map(slice, starts, starts + kernel)]
        pixels = window[~np.isnan(window)].tolist()
        count = window.size if count_include_pad else len(pixels)
        expected[place] = {
            "max": max(pixels, default=np.finfo(float).min),
            "sum": sum(pixels),
            "avg": sum(pixels) / count if count else 0,
        }[pool_type]
    np.testing.assert_allclose(pooled, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "attributes", "axes"),
    [
        ("SoftmaxActivation", {}, -1),
        ("SoftmaxActivation", {"mode": "channel"}, 1),
        ("SoftmaxOutput", {}, (1, 2, 3)),
        ("SoftmaxOutput", {"multi_output": True}, 1),
        ("SoftmaxOutput", {"preserve_shape": True}, -1),
    ],
)
def test_the_older_softmaxes_on_four_axes(name, attributes, axes):
    scores = rng.normal(size=(2, 3, 4, 5)).astype("float32")
    inputs = [scores, scores][: 1 + (name == "SoftmaxOutput")]
    actual = getattr(mx.nd, name)(*map(mx.nd.array, inputs), **attributes).asnumpy()
    np.testing.assert_allclose(actual, np.exp(scores) / np.exp(scores).sum(axes, keepdims=True), rtol=1e-5)


def test_batch_norm():
    data = rng.normal(size=(5, 3, 2))
    gamma, beta, mean, variance = rng.uniform(1, 2, (4, 3, 1))
    parameters = [double(values[:, 0]) for values in (gamma, beta, mean, variance)]
    inferred = mx.nd.BatchNorm(double(data), *parameters).asnumpy()
    np.testing.assert_allclose(inferred, (data - mean) / np.sqrt(variance + 1e-3) + beta, rtol=1e-12)
    with mx.autograd.train_mode():
        trained = mx.nd.BatchNorm(double(data), *parameters, fix_gamma=False, eps=0).asnumpy()
    np.testing.assert_allclose([trained.mean((0, 2)), trained.std((0, 2))], [beta[:, 0], gamma[:, 0]])
    np.testing.assert_array_equal(
        [x.asnumpy() for x in parameters], np.squeeze([gamma, beta, mean, variance])
    )


def test_batch_norm_of_data_far_from_zero():
    data, one = mx.nd.array([[999_999], [1_000_001]]), mx.nd.ones(1)
    result = mx.nd.BatchNorm(data, one, one / 10, one * 1_000_000, one * 9, eps=0).asnumpy()
    np.testing.assert_allclose(result, [[0.1 - 1 / 3], [0.1 + 1 / 3]], rtol=1e-6)


def test_activations_at_the_extremes():
    x = mx.nd.array([-np.inf, -200, 200, np.inf, np.nan])
    for actual, expected in [
        (mx.nd.Activation(x, "relu"), [0, 0, 200, np.inf, np.nan]),
        (mx.nd.Activation(x, "sigmoid"), [0, 0, 1, 1, np.nan]),
        (mx.nd.Activation(x, "softrelu"), [0, 0, 200, np.inf, np.nan]),
        (mx.nd.LeakyReLU(x, slope=0.5), [-np.inf, -100, 200, np.inf, np.nan]),
        (mx.nd.LeakyReLU(x, x[:1], act_type="prelu"), [np.inf, np.inf, 200, np.inf, np.nan]),
    ]:
        np.testing.assert_array_equal(actual.asnumpy(), expected)


IMAGES = (2, 3, 4, 4)


@pytest.mark.parametrize(
    ("name", "shapes", "attributes"),
    [
        *(
            ("Activation", [(7,)], {"act_type": kind})
            for kind in ("relu", "sigmoid", "softrelu", "softsign", "tanh")
        ),
        ("LeakyReLU", [(7,)], {"slope": 0.1}),
        *(("LeakyReLU", [IMAGES, gamma], {"act_type": "prelu"}) for gamma in [(3,), (1,), IMAGES]),
        ("LeakyReLU", [(5,), (5,)], {"act_type": "prelu"}),
        *(("SoftmaxActivation", [(2, 3, 2)], {"mode": mode}) for mode in ("instance", "channel")),
        *(("L2Normalization", [(2, 3, 2)], {"mode": mode}) for mode in ("instance", "channel", "spatial")),
        ("Flatten", [(2, 3, 2)], {}),
        ("add_n", [(3,), (3,), (3,)], {}),
        ("Concat", [(2, 1), (2, 3)], {"dim": -1}),
        ("SliceChannel", [(2, 3)], {"num_outputs": 3, "squeeze_axis": True}),
        ("UpSampling", [(1, 2, 2, 3)], {"scale": 2, "sample_type": "nearest"}),
        ("Crop", [IMAGES, (1, 1, 2, 3)], {"offset": (1, 1)}),
    ],
)
def test_gradients_by_finite_differences(name, shapes, attributes):
    def loss(arrays):
        outputs = getattr(mx.nd, name)(*arrays, **attributes)
        pieces = outputs if isinstance(outputs, list) else [outputs]
        weights = np.random.default_rng(1)
        return sum((piece * double(weights.normal(size=piece.shape))).sum() for piece in pieces)

    points = [np.random.default_rng(index).normal(size=shape) for index, shape in enumerate(shapes)]
    arrays = [double(point) for point in points]
    for array in arrays:
        array.attach_grad()
    with mx.autograd.record():
        total = loss(arrays)
    total.backward()

    for index, array in enumerate(arrays):
        step = np.random.default_rng(9).normal(size=array.shape) * 1e-6
        ahead, behind = (
            loss([double(x + sign * step if i == index else x) for i, x in enumerate(points)]).asscalar()
            for sign in (1, -1)
        )
        assert (array.grad.asnumpy() * step).sum() == pytest.approx((ahead - behind) / 2, rel=1e-6, abs=1e-14)


def test_dropout():
    x = mx.nd.ones((200, 50))
    x.attach_grad()
    assert (mx.nd.Dropout(x).asnumpy() == 1).all()
    mx.random.seed(1)
    with mx.autograd.record():
        first, second = mx.nd.Dropout(x, p=0.75), mx.nd.Dropout(x, p=0.75)
    first.backward()
    assert set(first.asnumpy().flat) == {0, 4}
    assert first.asnumpy().mean() == pytest.approx(1, abs=0.06)
    assert (first.asnumpy() != second.asnumpy()).any()
    np.testing.assert_array_equal(x.grad.asnumpy(), first.asnumpy())

    mx.random.seed(1)
    np.testing.assert_array_equal(mx.nd.Dropout(x, p=0.75, mode="always").asnumpy(), first.asnumpy())
    assert set(mx.nd.Dropout(x, mode="always", axes=(1,)).asnumpy().sum(1)) == {0, 100}
    assert not mx.nd.Dropout(x, p=1, mode="always").asnumpy().any()


DATA = mx.sym.var("data")
INFERENCE_ONLY = {
    "Convolution": {"kernel": (3, 3), "num_filter": 2},
    "BatchNorm": {},
    "Pooling": {"kernel": (2, 2)},
    "SoftmaxOutput": {},
}


@pytest.mark.parametrize("name", INFERENCE_ONLY)
def test_those_without_a_backward_say_so(name):
    executor = getattr(mx.sym, name)(DATA, name="layer", **INFERENCE_ONLY[name]).simple_bind(
        None, data=IMAGES
    )
    executor.forward(is_train=True)
    with pytest.raises(mx.MXNetError, match=rf"(?s){name}.*no backward.*node: layer"):
        executor.backward()


def network():
    net = mx.sym.Convolution(DATA, kernel=(3, 2), num_filter=6, num_group=3, name="conv")
    net = mx.sym.LeakyReLU(mx.sym.BatchNorm(net, name="bn"), act_type="prelu", name="act")
    net = mx.sym.Pooling(mx.sym.Concat(net, net), kernel=(2, 2), name="pool")
    return mx.sym.SoftmaxOutput(mx.sym.Dropout(mx.sym.Flatten(net)), name="prob")


def test_parameters_get_their_shapes_and_dtypes():
    arguments, outputs, states = network().infer_shape(data=IMAGES)
    assert arguments == [IMAGES, (6, 1, 3, 2), (6,), (6,), (6,), (6,), (2,)]
    assert (outputs, states) == ([(2, 24)], [(6,), (6,)])
    assert network().infer_shape_partial(data=(0, 3, 0, 0))[0][1:6] == arguments[1:6]
    arguments, _, states = network().infer_type(data="float16")
    assert [np.dtype(dtype).itemsize for dtype in arguments + states] == [2, 2, 2, 4, 4, 2, 2, 4, 4]


def test_an_empty_batch():
    block = mx.gluon.SymbolBlock(network(), DATA)
    block.initialize()
    assert block(mx.nd.zeros((0, 3, 4, 4))).shape == (0, 24)


@pytest.mark.parametrize(
    ("name", "attributes", "message"),
    [
        ("Convolution", {"kernel": (5, 5), "num_filter": 2}, "does not fit"),
        ("Convolution", {"kernel": (3,), "num_filter": 2}, "3 axes NCW"),
        ("Convolution", {"kernel": (), "num_filter": 2}, "one, two or three axes"),
        ("Convolution", {"kernel": (1, 1), "num_filter": 2, "num_group": 2}, "3 channels cannot be split"),
        ("Convolution", {"kernel": (1, 1), "num_filter": 2, "num_group": 3}, "2 filters cannot be split"),
        ("Convolution", {"kernel": (1, 1), "num_filter": 2, "stride": (0, 1)}, "stride must be"),
        ("Convolution", {"kernel": (1, 1), "num_filter": 2, "layout": "NHWC"}, "'NHWC' is not a valid"),
        ("Pooling", {"kernel": (2, 2), "pad": (1,)}, "pad must be 2 numbers"),
        ("Pooling", {"kernel": (2, 2), "pool_type": "lp"}, "'lp' is not a valid"),
        ("BatchNorm", {"output_mean_var": True}, "not implemented"),
        ("BatchNorm", {"axis": 4}, "no axis 4"),
        ("LeakyReLU", {"act_type": "rrelu"}, "'rrelu' is not a valid"),
        ("LeakyReLU", {"act_type": "prelu", "gamma": mx.sym.var("g", shape=(4,))}, "gamma must have shape"),
        ("Dropout", {"p": 1.5}, "from 0 to 1"),
        ("SliceChannel", {"num_outputs": 2}, "cannot be cut"),
        ("SliceChannel", {"num_outputs": 2, "axis": 2, "squeeze_axis": True}, "length 1, not 2"),
        ("Concat", {"arg1": mx.sym.var("other", shape=(2, 3, 4, 5))}, "may differ only along axis 1"),
        ("SoftmaxOutput", {"label": mx.sym.var("label", shape=(9,))}, "label must have shape"),
        ("Crop", {"h_w": (3, 3), "offset": (2, 0)}, "does not fit"),
        ("UpSampling", {"scale": 2, "sample_type": "bilinear"}, "'bilinear' is not a valid"),
    ],
)
def test_mistakes(name, attributes, message):
    with pytest.raises(mx.MXNetError, match=message):
        getattr(mx.sym, name)(DATA, **attributes).infer_shape(data=IMAGES)
