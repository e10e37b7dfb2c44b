"""Handing parts of a graph to a backend, and rewriting graphs.

To follow a call of `optimize_for`, read optimize.py, then partition.py, which leads to regions.py, cycles.py
and cutting.py. What runs afterwards is in operator.py. The backends come from extension.py
(libraries), python_backend.py (mx.subgraph) and openvino/.
"""

from . import openvino
from .operator import make_operator
from .optimize import optimize_for

__all__ = ["make_operator", "optimize_for"]

openvino.register()
