"""Telling a state that has no Backward from one whose Backward failed.

The extension ABI cannot: every state has the method, since the base class has one, and that one fails like
any other. Its message is the only sign. The subgraph operator and the checker both depend on this.
"""

# What CustomStatefulOp::Backward says in our header (lib_api/impl/operator.h), and in MXNet's.
OUR_MESSAGE = "the operator has no gradient: its state does not override Backward"
MXNET_MESSAGE = "Error! Operator does not support backward"


def is_from_default_backward(message: str) -> bool:
    """The library's own words come last in a message, after the file and line that MXNet's header adds."""
    return message.endswith((OUR_MESSAGE, MXNET_MESSAGE))
