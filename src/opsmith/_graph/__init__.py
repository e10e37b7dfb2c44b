"""Graphs of operators, as symbols, executors and partitioners share them.

nodes.py says what a graph is, and compose.py makes its nodes. inference.py spreads shapes and dtypes through
it, and program.py runs it, in buffers that memory_plan.py shares out. The rest saves, reads and draws it.
"""
