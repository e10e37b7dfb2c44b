"""_core.pyi is written by hand, so it is compared here with the compiled module.

mypy's stubtest cannot do that, as a pybind11 function has no signature to inspect. Its docstring begins with
one, though. Of the types, only those that both sides spell alike are compared.
"""

import ast
import enum
import inspect
import re
from pathlib import Path

import pytest

import opsmith
from opsmith._base import _core

PACKAGE = Path(opsmith.__file__).parent
STUB = (PACKAGE / "_base/_core.pyi").read_text(encoding="utf-8")
SIMPLE_TYPES = {"None", "bool", "int", "str", "bytes", "NDArray"}


def simple_type(annotation):
    text = ast.unparse(annotation).replace("Self", "NDArray").removesuffix(" | None")
    if re.fullmatch(r"typing\.SupportsInt( \| typing\.SupportsIndex)?", text):
        return "int"
    return text if text in SIMPLE_TYPES else "other"


def outline(function):
    """What a caller relies on: each parameter's keyword if it has one, the defaults, and the result."""
    by_position = [argument.arg for argument in function.args.posonlyargs]
    by_either = [argument.arg for argument in function.args.args]
    # pybind11 shows a parameter that has no keyword as arg0, arg1 and so on.
    keywords = ["_" for name in by_position if name != "self"]
    keywords += [re.sub(r"^arg\d+$", "_", name) for name in by_either if name != "self"]
    defaults = [ast.unparse(default) for default in function.args.defaults]
    return f"({', '.join(keywords)}) with defaults {defaults} -> {simple_type(function.returns)}"


def declared(statements, prefix=""):
    """Maps each name in the stub to a description of it."""
    found = {}
    for statement in statements:
        match statement:
            case ast.ClassDef(name=name):
                found[name] = "class"
                found |= declared(statement.body, f"{name}.")
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=number)):
                found[prefix + name] = f"member {number}"
            case ast.AnnAssign(
                target=ast.Name(id=name), annotation=ast.Subscript(value=ast.Name(id="Final"))
            ):
                found[prefix + name] = f"read-only {simple_type(statement.annotation.slice)}"
            case ast.AnnAssign(target=ast.Name(id=name)):
                found[prefix + name] = f"writable {simple_type(statement.annotation)}"
            case ast.FunctionDef(name=name, decorator_list=[ast.Name(id="property")]):
                found[prefix + name] = f"read-only {simple_type(statement.returns)}"
            case ast.FunctionDef(name=name):
                found[prefix + name] = ("static " if statement.decorator_list else "") + outline(statement)
    return found


def signature_of(function):
    line = function.__doc__.splitlines()[0]
    return ast.parse(f"def f{line[line.index('(') :]}: ...").body[0]


def compiled(owner, prefix=""):
    """The same for the module."""
    found = {}
    for name, value in vars(owner).items():
        if inspect.isclass(value):
            found[name] = "class"
            if issubclass(value, enum.Enum):
                found |= {f"{name}.{member.name}": f"member {member.value}" for member in value}
            else:
                found |= compiled(value, f"{name}.")
        elif name.startswith(("__", "_pybind11")) and name != "__init__":
            continue
        elif inspect.ismethoddescriptor(value) and hasattr(value, "__objclass__"):
            continue  # the __init__ of a class that Python cannot create
        elif isinstance(value, int):
            found[name] = "read-only int"
        elif isinstance(value, tuple):
            found[name] = "read-only other"
        elif isinstance(value, property):
            access = "writable" if value.fset else "read-only"
            found[prefix + name] = f"{access} {simple_type(signature_of(value.fget).returns)}"
        else:
            kind = "static " if isinstance(value, staticmethod) else ""
            found[prefix + name] = kind + outline(signature_of(getattr(owner, name)))
    return found


def differences(stub):
    in_stub, in_module = declared(ast.parse(stub).body), compiled(_core)
    del in_stub["Function.__call__"]  # a slot of a plain CPython type, which takes anything
    names = in_stub.keys() | in_module.keys()
    pairs = {name: (in_stub.get(name), in_module.get(name)) for name in sorted(names)}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def test_the_stub_describes_the_module():
    assert differences(STUB) == {}


@pytest.mark.parametrize(
    ("right", "wrong", "name"),
    [
        ("def gpu_count() -> int: ...", "", "gpu_count"),
        ("def gpu_count() -> int", "def gpu_count() -> bool", "gpu_count"),
        ("def gpu_count()", "def gpu_count(device: int, /)", "gpu_count"),
        ("def gpu_stream(device: int, /)", "def gpu_stream(device: int)", "gpu_stream"),
        ("legacy_is_read_only: bool", "read_only: bool", "from_capsule"),
        ("training: bool = False", "training: bool = True", "Call.__init__"),
        ("    stateful: bool\n", "    stateful: bool\n    pure: bool\n", "Operator.pure"),
        ("has_review: Final[bool]", "has_review: bool", "ExtensionStrategy.has_review"),
    ],
)
def test_a_mistake_in_the_stub_is_found(right, wrong, name):
    assert list(differences(STUB.replace(right, wrong))) == [name]


def test_the_package_says_that_it_is_typed():
    assert (PACKAGE / "py.typed").is_file()
