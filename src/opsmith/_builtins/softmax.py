"""Turning scores into probabilities."""

import numpy as np

from .._ops.attributes import FLOAT, INT, Attribute, optional
from .._ops.numpy_operator import (
    Array,
    Arrays,
    NumpyOperator,
    builtin,
    widened,
)
from .._ops.shapes import Dims, Shapes, checked_axis


def _shifted(scores: Array, axis: int | Dims) -> Array:
    # Subtracting the largest score changes no probability, and keeps exp from overflowing.
    shifted: Array = scores - scores.max(axis, keepdims=True, initial=-np.inf)
    return shifted


def softmax(scores: Array, axis: int | Dims) -> Array:
    weights = np.exp(_shifted(widened(scores), axis))
    probabilities: Array = weights / weights.sum(axis, keepdims=True)
    return probabilities


@builtin("softmax")
class Softmax(NumpyOperator):
    """Probabilities along an axis, in proportion to the exponentials of the input."""

    FLOATS_ONLY = True
    BACKWARD_READS = ("outputs",)

    axis = Attribute(INT, "The axis along which the probabilities sum to 1.", "-1")
    temperature = Attribute(optional(FLOAT), "A number to divide the input by first.", "None")

    def infer_shape(self, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        if inputs[0] is not None:
            checked_axis(self.axis, len(inputs[0]))
        return super().infer_shape(inputs, outputs)

    def cooled(self, array: Array) -> Array:
        return widened(array) if self.temperature is None else widened(array) / self.temperature

    def compute(self, inputs: Arrays, outputs: Arrays) -> None:
        outputs[0][...] = softmax(self.cooled(inputs[0]), self.axis)

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        grad, probabilities = widened(output_grads[0]), widened(outputs[0])
        return [self.cooled(probabilities * (grad - (grad * probabilities).sum(self.axis, keepdims=True)))]


@builtin("log_softmax")
class LogSoftmax(Softmax):
    """The logarithm of ``softmax``, accurate even where a probability would round to zero."""

    def compute(self, inputs: Arrays, outputs: Arrays) -> None:
        shifted = _shifted(self.cooled(inputs[0]), self.axis)
        outputs[0][...] = shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True))

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        grad = widened(output_grads[0])
        return [self.cooled(grad - np.exp(widened(outputs[0])) * grad.sum(self.axis, keepdims=True))]
