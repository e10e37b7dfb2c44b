"""Scenarios for the tests of the harness itself."""

import os


def identify(mx):
    return mx.__name__, mx.__version__


def double(mx, values):
    return (mx.nd.array(values, dtype=values.dtype) * 2).asnumpy()


def exit_abruptly(mx):
    print("last words", flush=True)
    os._exit(3)
