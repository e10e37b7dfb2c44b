"""The rarer attributes of the network operators, most of which must have no effect on a prediction."""

import numpy as np

from parity.cases import Case, values


def cases(rng):
    def predict(name, inputs, **attributes):
        return Case(name, inputs, attributes, gradient=False, training=False)

    images = values(rng, (2, 3, 4, 4))
    statistics = list(values(rng, (4, 3), low=0.5))
    yield predict("BatchNorm", [images, *statistics], fix_gamma=False, momentum=0.5, output_mean_var=False)
    yield predict("Pooling", [images], kernel=(2, 2), layout="NCHW")
    yield predict("L2Normalization", [images], eps=5.0)
    yield predict("LeakyReLU", [images], lower_bound=0.1, upper_bound=0.9)
    yield predict("Dropout", [images], mode="training", axes=(1,))
    yield predict(
        "UpSampling", [images], scale=2, sample_type="nearest", num_filter=3, multi_input_mode="sum"
    )
    yield predict(
        "SoftmaxOutput",
        [values(rng, (2, 5)), np.float32([1, 3])],
        grad_scale=2,
        ignore_label=3,
        use_ignore=True,
        normalization="batch",
        out_grad=True,
        smooth_alpha=0.1,
    )
