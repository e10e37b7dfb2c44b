"""What an operator is, and how one is found and called, whoever provides it.

registry.py holds every definition. numpy_operator.py is the provider for operators written on NumPy, with
attributes.py and shapes.py. arguments.py, signatures.py and namespaces.py make a definition a function.
"""
