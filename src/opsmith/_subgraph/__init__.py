"""Handing parts of a graph to a backend, and rewriting graphs.

To follow a call of `optimize_for`, read optimize.py, then partition.py, which leads to regions.py, cycles.py
and cutting.py. What runs afterwards is in operator.py. The backends come from extension.py
(libraries), python_backend.py (mx.subgraph) and openvino/.
"""
