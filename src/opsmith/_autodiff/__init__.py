"""Gradients: tape.py records eager calls, and backprop.py walks any list of calls backwards."""
