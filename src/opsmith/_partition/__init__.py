"""Handing parts of a graph to a backend, and rewriting graphs.

To follow a call of `optimize_for`, read optimize.py, then partition.py, which leads to regions.py, cycles.py
and cutting.py. What runs afterwards is in operator.py, and extension.py adapts a library's backends.
"""
