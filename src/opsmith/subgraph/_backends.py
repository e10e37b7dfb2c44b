"""Partitioners and passes that users write in Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy.typing as npt

from .._base import _core
from .._base.dtypes import UNKNOWN
from .._base.locks import Lock
from .._graph.compose import NeedsGraph
from .._graph.inference import Shape
from .._graph.nodes import Graph, Heads
from .._graph.nodes import Node as GraphNode
from .._ops import registry
from .._ops.registry import Definition
from .._partition import backends
from .._partition.cutting import Cut
from .._partition.job import DEDUP_OPTION, Job
from .._partition.operator import IN_TRAINING, SubgraphOperator
from .._partition.partition import ExplainingStrategy, Unsupported
from .._partition.regions import GroupSelector, Selector
from ..base import MXNetError
from ..ndarray._dlpack import as_ndarray, is_array
from ..symbol._symbol import Symbol
from ._views import Node, view_nodes

Kernel = Callable[[list[npt.NDArray[Any]], list[npt.NDArray[Any]]], None]


class Partitioner:
    """Subclass this to take over parts of a graph, and name the class with :func:`register_partitioner`.

    The options of ``optimize_for`` go to the constructor, as text. Any method may raise :class:`Unsupported`
    to leave its node or region to the runtime, with a reason that :func:`report` shows.
    """

    __module__ = "opsmith.subgraph"

    def supports(self, node: Node) -> bool:
        """Whether this operator may be in a region. You must override this."""
        raise NotImplementedError(f"{type(self).__name__} does not define supports")

    def joins(self, producer: Node, consumer: Node) -> bool:
        """Whether a region may grow along an edge between two supported operators. By default it may."""
        return True

    def review(self, region: Symbol) -> bool:
        """Whether to take this finished region. By default, yes."""
        return True

    def compile(self, region: Symbol) -> Kernel:
        """The function that computes a region, made at its first run with each set of shapes and dtypes.

        The region's variables declare those. The function gets two lists of NumPy arrays, the inputs in the
        order of ``region.list_inputs()`` and the outputs, which it fills. It serves for inference: training
        and gradients use the region's own operators, and so does everything if you do not override this.
        """
        raise Unsupported(f"{type(self).__name__} does not define compile")


def _declaring(graph: Graph, shapes: Sequence[Shape], dtypes: Sequence[int]) -> Symbol:
    """The graph with these shapes and dtypes declared on its variables, which are in the same order."""
    declared = {
        name: ({"__shape__": str(shape)} if shape else {})
        | ({} if dtype == UNKNOWN else {"__dtype__": str(dtype)})
        for name, shape, dtype in zip(graph.variables, shapes, dtypes, strict=False)
    }

    def declare(node: GraphNode) -> GraphNode:
        return node if node.op else replace(node, attributes={**node.attributes, **declared[node.name]})

    return Symbol(graph.rebuilt(declare))


def _instantiate(cls: type[Partitioner], options: Mapping[str, str]) -> Partitioner:
    try:
        return cls(**{key: text for key, text in options.items() if not key.startswith("__")})
    except TypeError as error:
        raise MXNetError(
            f"{cls.__name__} cannot be made with the options {dict(options)}: {error}"
        ) from error


class PythonRegion(SubgraphOperator):
    """A region whose node has the options as its attributes, so a saved graph can remake its partitioner."""

    def __init__(
        self, name: str, cls: type[Partitioner], attributes: Mapping[str, str], heads: Heads
    ) -> None:
        super().__init__(name, attributes, heads)
        self._partitioner = _instantiate(cls, attributes)
        self._kernels = lru_cache(16)(self._compile)
        self._compiling = Lock()

    def _compile(self, shapes: Sequence[Shape], dtypes: Sequence[int]) -> Kernel | str:
        """The kernel for such inputs, or the reason why there is none."""
        region = _declaring(self.graph, shapes, dtypes)
        try:
            kernel = self._partitioner.compile(region)
        except Unsupported as refusal:
            return str(refusal)
        if not callable(kernel):
            raise MXNetError(f"compile must return a function, not {type(kernel).__name__}")
        self.activity.compilations += 1
        return kernel

    def run_backend(self, call: _core.Call, backend_state: Any) -> str | None:
        inputs, outputs = call.inputs[: len(self.graph.variables)], call.outputs  # without any extra ones
        if call.training:
            return IN_TRAINING
        with self._compiling:
            kernel = self._kernels(tuple(x.shape for x in inputs), tuple(x._dtype for x in inputs))
        if isinstance(kernel, str):
            return kernel
        views = [x._numpy() for x in inputs]
        for index in set(range(len(views))) - set(self._mutable):
            views[index].flags.writeable = False  # others may yet read it
        if kernel(views, [x._numpy() for x in outputs]) is not None:
            raise MXNetError("the compiled function must write into its outputs, and return nothing")
        return None


class _JoinSelector(GroupSelector):
    def __init__(self, groups: Sequence[int], joins: Callable[[int, int], bool]) -> None:
        super().__init__(groups)
        self.joins = joins

    def select_input(self, node: int, producer: int) -> bool:
        return super().select_input(node, producer) and self.joins(producer, node)

    def select_output(self, node: int, consumer: int) -> bool:
        return super().select_output(node, consumer) and self.joins(node, consumer)


class _PythonStrategy(ExplainingStrategy):
    def __init__(self, heads: Heads, job: Job, cls: type[Partitioner], definition: Definition) -> None:
        super().__init__(heads, definition)
        self.options = {key: text for key, text in job.options.items() if key != DEDUP_OPTION}
        self.partitioner = _instantiate(cls, self.options)
        self.facts = job.infer(self.graph)
        self.views = list(view_nodes(self.graph, self.facts).values())

    def check(self, number: int) -> None:
        if not self.partitioner.supports(self.views[number]):
            raise Unsupported("the backend does not support it")

    def selector(self) -> Selector:
        def joins(producer: int, consumer: int) -> bool:
            try:
                return self.partitioner.joins(self.views[producer], self.views[consumer])
            except Unsupported:
                return False

        return _JoinSelector(self.groups(), joins)

    def review(self, cut: Cut, index: int) -> Mapping[str, str] | None:
        values = [self.graph.values[entry] for _, entry in cut.inputs]
        shapes, dtypes = [self.facts.shapes[v] for v in values], [self.facts.dtypes[v] for v in values]
        try:
            if self.partitioner.review(_declaring(Graph(cut.heads), shapes, dtypes)):
                return self.options
            reason = "the backend turned its region down"
        except Unsupported as refusal:
            reason = str(refusal)
        self.reasons.update(dict.fromkeys(cut.members, reason))
        return None


def _check_name(name: object, decorator: str) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f"give the backend's name, as in @{decorator}('mine'), not {name!r}")
    if name in backends.builtins:
        raise MXNetError(f"{name!r} is a built-in backend; choose another name")


PartitionerClass = TypeVar("PartitionerClass", bound=type[Partitioner])


def register_partitioner(name: str) -> Callable[[PartitionerClass], PartitionerClass]:
    """A class decorator that makes a :class:`Partitioner` a backend of ``optimize_for``.

    Its regions become the operator ``_<name>_subgraph``. Using a name again replaces the backend.

    >>> @mx.subgraph.register_partitioner("exponentials")
    ... class Exponentials(mx.subgraph.Partitioner):
    ...     def supports(self, node):
    ...         return node.op in ("exp", "log")
    >>> y = mx.sym.relu(mx.sym.log(mx.sym.exp(mx.sym.var("x"))))
    >>> [region.operators for region in mx.subgraph.report(y.optimize_for("exponentials")).regions]
    [['exp', 'log']]
    """
    _check_name(name, "register_partitioner")

    def register(cls: PartitionerClass) -> PartitionerClass:
        if not (isinstance(cls, type) and issubclass(cls, Partitioner)):
            raise TypeError(f"{cls!r} is not a subclass of mx.subgraph.Partitioner")
        op_name = f"_{name}_subgraph"
        definition = Definition(
            op_name, NeedsGraph(partial(PythonRegion, op_name, cls)), f"Runs a region of the backend {name}."
        )
        registry.register([definition])
        backends.registered[name] = backends.Backend(
            name, lambda heads, job: _PythonStrategy(heads, job, cls, definition).partition()
        )
        return cls

    return register


def _run_pass(body: Callable[..., Symbol], heads: Heads, job: Job) -> Heads:
    result = body(Symbol(heads), job.args, job.aux, **job.options)
    if not isinstance(result, Symbol):
        raise MXNetError(f"a pass must return a symbol, not {type(result).__name__}")
    for parameters in (job.args, job.aux):
        for name, value in parameters.items():
            if not is_array(value):
                raise MXNetError(
                    f"the pass set the parameter {name!r} to {type(value).__name__}, not an array"
                )
            parameters[name] = as_ndarray(value)
    return result._heads


PassBody = TypeVar("PassBody", bound=Callable[..., Symbol])


def register_pass(name: str) -> Callable[[PassBody], PassBody]:
    """A decorator that makes ``function(symbol, args, aux, **options)`` a backend of ``optimize_for``.

    The function returns the new symbol, usually built with :func:`walk`, and puts new parameters into the
    dicts ``args`` and ``aux``. Options arrive as text. Using a name again replaces the backend.

    >>> @mx.subgraph.register_pass("no_dropout")
    ... def no_dropout(symbol, args, aux):
    ...     def visit(node, inputs):
    ...         return inputs[0] if node.op == "Dropout" else node.apply(*inputs)
    ...     return mx.sym.Group(mx.subgraph.walk(symbol, visit))
    >>> mx.sym.Dropout(mx.sym.var("x")).optimize_for("no_dropout")
    <Symbol x>
    """
    _check_name(name, "register_pass")

    def register(body: PassBody) -> PassBody:
        backends.registered[name] = backends.Backend(name, partial(_run_pass, body), is_pass=True)
        return body

    return register
