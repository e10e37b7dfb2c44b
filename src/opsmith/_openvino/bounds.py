"""Tells, at almost no cost, whether a run can be trusted.

OpenVINO's fast layers are right only for finite numbers: its relu and its pooling turn NaN into a number, and
a BatchNorm folded into a convolution overflows at other inputs than the two in turn. Looking at every value
would take longer than the layers do. So translation works out a *bound* on the magnitude of each value, from
the weights. Only where that cannot rule out an overflow does the model *watch* a value, by adding its norm to
an extra output. A run counts if that output is at most ORDINARY, for then all of the bounds have held.
"""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

UNBOUNDED = math.inf  # the value may hold anything, NaN included
FINITE = 1e37  # a value whose bound is below this has not overflowed, with room for rounding
ORDINARY = 1e12
TINY = 1e-20
SMALLEST_NORMAL = 2.0**-126

NOT_ORDINARY = f"a layer met NaN, infinity or values beyond {ORDINARY:g}, which OpenVINO can get wrong"


def magnitude(array: npt.NDArray[Any]) -> float:
    largest = float(np.maximum(array.max(), -array.min()))
    return UNBOUNDED if math.isnan(largest) else largest


def is_ordinary(weights: npt.NDArray[Any]) -> bool:
    """Whether they can be compiled in. OpenVINO multiplies constants together, and zeroes subnormal ones.

    A vector is not searched for those: trained networks have them in the statistics of every dead channel.
    """
    largest = magnitude(weights)
    has_subnormals = weights.ndim > 1 and ((abs(weights) < SMALLEST_NORMAL) & (weights != 0)).any()
    return largest == 0 or (TINY <= largest <= ORDINARY and not has_subnormals)
