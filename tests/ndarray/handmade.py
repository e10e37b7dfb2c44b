"""DLPack written with ctypes from the specification, to share no code with ours."""

import ctypes as c

import numpy as np


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


Deleter = c.CFUNCTYPE(None, c.c_void_p)  # calling one releases the GIL


class Legacy(c.Structure):
    NAME = b"dltensor"
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter))


class Versioned(c.Structure):
    NAME = b"dltensor_versioned"
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


READ_ONLY, IS_COPIED = 1, 2
USED = {Legacy: b"used_dltensor", Versioned: b"used_dltensor_versioned"}


def _python_api(name, result, *parameters):
    return c.PYFUNCTYPE(result, *parameters)((name, c.pythonapi))


new_capsule = _python_api("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
name_of = _python_api("PyCapsule_GetName", c.c_char_p, c.py_object)
_pointer = _python_api("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
_rename = _python_api("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)


def _integers(values):
    return None if values is None else (c.c_int64 * len(values))(*values)


class Offer:
    """A capsule on the float32 numbers 0 to 23, which counts the calls of its deleter."""

    def __init__(self, kind=Versioned, shape=(24,), strides=None, major=1, flags=0, **fields):
        self.memory = np.arange(24, dtype=np.float32)
        self.deletions = 0
        usual = {"data": self.memory.ctypes.data, "device_type": 1, "code": 2, "bits": 32, "lanes": 1}
        fields = usual | {"ndim": len(shape or ())} | fields
        tensor = Tensor(shape=_integers(shape), strides=_integers(strides), **fields)
        header = {"major": major, "flags": flags} if kind is Versioned else {}
        self.loan = kind(tensor=tensor, deleter=Deleter(self._delete), **header)
        self.capsule = new_capsule(c.addressof(self.loan), kind.NAME, None)

    def _delete(self, address):
        self.deletions += 1


def look_inside(capsule):
    kind = Versioned if name_of(capsule) == Versioned.NAME else Legacy
    return kind.from_address(_pointer(capsule, kind.NAME))


def consume(capsule):
    """The loan, whose deleter the caller must now call."""
    loan = look_inside(capsule)
    _rename(capsule, USED[type(loan)])
    return loan
