"""What an operator is, and how one is found and called, whoever provides it.

registry.py holds every definition. numpy_operator.py is the provider for operators written on NumPy, whose
attributes.py parses text. arguments.py, signatures.py and namespaces.py make a definition a Python function.
"""
