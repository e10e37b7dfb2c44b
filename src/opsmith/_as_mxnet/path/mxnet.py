"""What ``import mxnet`` finds under ``opsmith run``, which puts this folder on Python's path."""

from opsmith._as_mxnet import install

install()
