import numpy as np
import pytest

import opsmith as mx

A, B, C = (mx.sym.var(name) for name in "abc")


def test_shapes_are_found_in_both_directions():
    graph = mx.sym.var("a", shape=(2, 0)) * B + B * mx.sym.var("c", shape=(0, 3))
    assert graph.infer_shape() == ([(2, 3)] * 3, [(2, 3)], [])


def test_dtypes_are_found_in_both_directions():
    assert (A * B + C.relu()).infer_type(c="float16") == ([np.float16] * 3, [np.float16], [])


def test_a_conflict_names_the_node_and_both_shapes():
    with pytest.raises(mx.MXNetError, match=r"(?s)\(2, \?\) and \(4, 3\).*node: join"):
        mx.sym.elemwise_add(A.relu(), B, name="join").infer_shape(a=(2, -1), b=(4, 3))


def test_too_little_knowledge_warns_or_gives_a_partial_answer():
    graph = mx.sym.Group([A + B, C.relu()])
    with pytest.warns(UserWarning, match="shape of c"):
        assert graph.infer_shape(a=(2, 3)) == (None, None, None)
    assert graph.infer_shape_partial(a=(2, 0)) == ([(2, 0), (2, 0), ()], [(2, 0), ()], [])
    with pytest.raises(mx.MXNetError, match="shape of c"):
        graph.simple_bind(mx.cpu(), a=(2, 3))


def test_a_mistyped_argument_is_refused():
    with pytest.raises(mx.MXNetError, match="'d' is not among.*a, b"):
        (A + B).infer_shape(d=(1,))


def test_among_many_arguments_the_closest_is_suggested_and_no_library_is_blamed():
    total = mx.sym.add_n(*(mx.sym.var(f"layer{number}") for number in range(29)), mx.sym.var("image"))
    with pytest.raises(mx.MXNetError, match=r"layer19 and 10 more; did you mean 'image'\?$"):
        total.infer_shape(imag=(1,))
    with pytest.raises(mx.MXNetError, match=r"they are layer0, .* and 10 more$"):
        total.infer_shape(data=(1,))


@pytest.mark.parametrize("facts", [{"type_dict": {"d": "float64"}}, {"stype_dict": {"d": "csr"}}])
def test_simple_bind_refuses_facts_about_a_mistyped_argument(facts):
    with pytest.raises(mx.MXNetError, match="'d'"):
        (A + B).simple_bind(mx.cpu(), a=(2, 2), **facts)


def test_missing_inputs_become_variables_whose_shapes_are_inferred():
    net = mx.sym.FullyConnected(
        mx.sym.FullyConnected(A, num_hidden=4, name="f"), num_hidden=2, no_bias=True, name="g"
    )
    assert net.list_arguments() == ["a", "f_weight", "f_bias", "g_weight"]
    assert net.infer_shape((5, 3, 2)) == ([(5, 3, 2), (4, 6), (4,), (2, 4)], [(5, 2)], [])
    assert net.get_internals()["f_output"].infer_shape(a=(5, 6))[1] == [(5, 4)]


def test_knowledge_crosses_a_long_graph_backwards_without_recursion():
    chain = A
    for _ in range(10_000):
        chain = chain.relu()
    assert (chain + B).infer_shape(b=(7,))[0] == [(7,), (7,)]


@pytest.mark.parametrize(
    ("compose", "message"),
    [
        (lambda: mx.sym.relu(A, B), "takes 1 input, but was given 2"),
        (lambda: mx.sym.relu(mx.nd.ones(1)), "must be a symbol"),
        (lambda: mx.sym.relu(x=A), "no input 'x'; its inputs are data"),
        (lambda: mx.sym.relu(A, data=B), "given twice"),
        (lambda: mx.sym.relu(mx.sym.Group([A, B])), "2 outputs"),
    ],
)
def test_bad_compositions(compose, message):
    with pytest.raises(mx.MXNetError, match=message):
        compose()
