"""The bridge to JAX on several devices, beside JAX's own operations. test_jax_sharding.py runs this."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType, Mesh, NamedSharding

import opsmith as mx
from opsmith.interop import to_jax

pytestmark = pytest.mark.usefixtures("operators")

LINE = Mesh(np.array(jax.devices()), ("rows",))
GRID = Mesh(np.array(jax.devices()).reshape(2, 2), ("rows", "columns"))
X, W = (np.random.default_rng(0).normal(size=shape).astype("float32") for shape in [(8, 3), (3, 4)])


def by_rows(function, mesh=LINE, **options):
    return jax.shard_map(function, mesh=mesh, in_specs=(P("rows"), P()), out_specs=P("rows"), **options)


def on_grid(function):
    specs = P("rows"), P(None, "columns")
    return jax.shard_map(function, mesh=GRID, in_specs=specs, out_specs=P("rows", "columns"))


def each_row(function):
    return jax.vmap(lambda row, w: function(row[None], w)[0], (0, None))


WAYS = {
    "shard_map": by_rows,
    "in jit": lambda f: jax.jit(by_rows(f)),
    "unchecked": lambda f: jax.jit(by_rows(f, check_vma=False)),
    "two axes": lambda f: jax.jit(on_grid(f)),
    "vmap inside": lambda f: jax.jit(by_rows(each_row(f))),
    "vmap outside": lambda f: jax.jit(lambda x, w: jax.vmap(by_rows(f), (0, None))(jnp.stack([x, -x]), w)),
    "checkpoint inside": lambda f: jax.jit(by_rows(jax.checkpoint(f))),
    "pmap": lambda f: lambda x, w: jax.pmap(f, in_axes=(0, None))(x.reshape(4, 2, 3), w),
    "sharded jit": lambda f: jax.jit(f, in_shardings=(NamedSharding(LINE, P("rows")), None)),
}
each_product = pytest.mark.parametrize("name", ["dot", "my_gemm"])  # one is pure, and one declares nothing


@each_product
@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_values_and_gradients(name, way):
    def results(function):
        return jax.value_and_grad(lambda x, w: jnp.sin(function(x, w)).sum(), (0, 1))(X, W)

    ours, theirs = results(way(to_jax(name))), results(way(jnp.matmul))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, 1e-5), ours, theirs)


@each_product
def test_a_result_that_differs_between_devices_may_not_be_called_replicated(name):
    with pytest.raises(ValueError, match="out_specs"):
        jax.shard_map(to_jax(name), mesh=LINE, in_specs=(P("rows"), P()), out_specs=P())(X, W)


def test_replicated_inputs_give_a_replicated_result_only_if_the_operator_is_pure():
    def replicated(name):
        return jax.shard_map(to_jax(name), mesh=LINE, in_specs=P(), out_specs=P())(X)

    np.testing.assert_array_equal(replicated("square"), X * X)
    with pytest.raises(ValueError, match="out_specs"):
        replicated("bridged_count")


@pytest.mark.parametrize(
    "inner",
    [
        lambda f: f,
        partial(jax.shard_map, in_specs=(P("columns"), P()), out_specs=P("columns"), axis_names={"columns"}),
    ],
    ids=["alone", "nested"],
)
def test_a_map_over_one_axis_of_two_needs_a_pure_operator(inner):
    def product(name):
        return jax.jit(by_rows(inner(to_jax(name)), mesh=GRID, axis_names={"rows"}))(X, W)

    np.testing.assert_allclose(product("dot"), X @ W, 1e-5, 1e-5)
    with pytest.raises(mx.MXNetError, match=r"my_gemm.*\.pure\(\)"):
        product("my_gemm")


def test_integer_inputs_and_outputs():
    pick = to_jax("bridged_pick")
    split = jax.shard_map(
        lambda x, column: pick(x, column)[0], mesh=LINE, out_specs=P("rows"), in_specs=P("rows")
    )
    gradient = jax.jit(jax.grad(lambda x: split(x, jnp.zeros(8, jnp.int32)).sum()))(X)
    np.testing.assert_allclose(gradient, 2 * X * [1, 0, 0])


def test_a_sharded_jit_makes_one_call_and_shard_map_one_for_each_device(restarted):
    count, ones = (
        to_jax("bridged_count"),
        jax.device_put(np.ones(4, "float32"), NamedSharding(LINE, P("rows"))),
    )
    assert jax.jit(lambda x: count(x) * x)(ones).tolist() == [1, 1, 1, 1]
    assert count(ones).tolist() == [2, 2, 2, 2]
    each = jax.shard_map(count, mesh=LINE, in_specs=P("rows"), out_specs=P("rows"))
    assert sorted(each(ones).tolist()) == [3, 4, 5, 6]


@each_product
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_under_set_mesh(name, kind):
    with jax.set_mesh(jax.make_mesh((4,), ("rows",), (kind,))):
        product = jax.jit(to_jax(name))(jax.device_put(X, P("rows")), W)
    np.testing.assert_allclose(product, X @ W, 1e-5, 1e-5)
