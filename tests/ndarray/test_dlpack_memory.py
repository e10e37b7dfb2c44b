"""100,000 exchanges in each direction leave memory flat."""

import ctypes
import gc
import sys

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import opsmith as mx

EXCHANGES = 100_000
# The smallest block that malloc hands out takes 32 bytes, so one leaked per exchange is six times this.
ALLOWED_GROWTH = 2**19


class MallocInfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


def bytes_in_use():
    """What malloc and Python's own allocator have handed out. Resident size would hide a small leak."""
    gc.collect()
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = MallocInfo
    info = libc.mallinfo2()
    return info.uordblks + info.hblkhd + 32 * sys.getallocatedblocks()


def growth(exchange):
    for _ in range(1000):
        exchange()
    before = bytes_in_use()
    for _ in range(EXCHANGES):
        exchange()
    return bytes_in_use() - before


def ours():
    return mx.nd.empty(256)


ONES = jnp.ones(256)

EXCHANGE = {
    "to numpy": lambda: np.from_dlpack(ours()),
    "from numpy": lambda: mx.nd.from_dlpack(np.empty(256)),
    "from strided numpy": lambda: mx.nd.from_dlpack(np.empty(256)[::2]),
    "to torch": lambda: torch.from_dlpack(ours()),
    "from torch": lambda: mx.nd.from_dlpack(torch.empty(256)),
    "to jax": lambda: jnp.from_dlpack(ours()),
    "from jax": lambda: mx.nd.from_dlpack(-ONES),
    "as mxnet does": lambda: mx.nd.from_dlpack(ours().to_dlpack_for_write()),
    "never consumed": lambda: ours().__dlpack__(max_version=(1, 0)),
}


@pytest.mark.parametrize("direction", EXCHANGE)
def test_memory_stays_flat(direction, record_property):
    grown = growth(EXCHANGE[direction])
    record_property("bytes grown", grown)
    assert grown < ALLOWED_GROWTH


def test_the_measure_sees_the_smallest_leak():
    libc = ctypes.CDLL(None)
    assert growth(lambda: libc.malloc(1)) > ALLOWED_GROWTH
