"""Partitioners and passes in both hosts, built with both headers, and the compiler backend on the zoo."""

import pytest

import opsmith as mx
from parity.harness import EXAMPLES, TESTS, assert_same
from parity.scenarios import subgraphs, zoo
from parity.scenarios.subgraphs import chain, convolutional, elementwise

SOURCES = [EXAMPLES / "subgraph_lib.cc", EXAMPLES / "pass_lib.cc", TESTS / "partition/probes.cc"]


@pytest.fixture(scope="module", params=["our_header", "wheel_header"])
def hosts(request, start, build):
    libraries = [build(source, request.param) for source in SOURCES]
    return [start(package).load(*libraries) for package in ("opsmith", "mxnet")]


def on_both(hosts, *args, **kwargs):
    return [host.run(subgraphs.optimize, *args, **kwargs) for host in hosts]


# Without inference MXNet aborts when one region reads another's second output, as `elementwise` has it.
@pytest.mark.parametrize(("network", "infer"), [(elementwise, True), (chain, False)])
@pytest.mark.parametrize(("backend", "options"), [("fuse", {}), ("fuse_limited", {"max_nodes": 2})])
def test_fusing(hosts, backend, options, network, infer):
    ours, theirs = on_both(hosts, network, [backend], infer, **options)
    assert "_fused_elementwise" in ours["json"]
    assert_same(ours["after"], ours["before"])
    for key in ("after", "structure", "outputs"):
        assert_same(ours[key], theirs[key])
    # Each host runs what the other saved.
    for host, other in zip(hosts, (theirs, ours), strict=True):
        assert_same(host.run(subgraphs.run_saved, other["json"], other["parameters"]), theirs["before"])


def test_folding(hosts):
    ours, theirs = on_both(hosts, convolutional, ["fold_batchnorm"])
    assert "BatchNorm" not in ours["json"]
    assert_same(ours["after"], theirs["before"])
    for key in ("after", "structure", "outputs", "parameters"):
        assert_same(ours[key], theirs[key])


@pytest.mark.parametrize(
    ("backends", "options"),
    [
        (["probe_groups"], {}),
        (["probe_groups"], {"reject": 1}),
        (["probe_selector"], {}),
        (["probe_look"], {}),
        (["probe_groups", "probe_extra_input"], {}),
    ],
)
def test_libraries_are_shown_the_same(hosts, backends, options):
    ours, theirs = on_both(hosts, elementwise, backends, **options)
    for key in ("structure", "after", "parameters"):
        assert_same(ours[key], theirs[key])


def test_blocks(hosts, tmp_path):
    ours, theirs = (
        host.run(subgraphs.through_a_block, ["fold_batchnorm", "fuse"], str(tmp_path / host.package))
        for host in hosts
    )
    assert_same(ours, theirs)


def test_the_fused_operator_needs_no_backward_of_its_own_with_either_header(hosts):
    plain, fused = hosts[0].run(subgraphs.gradients, None), hosts[0].run(subgraphs.gradients, "fuse")
    assert_same(fused, plain)
    assert_same(fused, hosts[1].run(subgraphs.gradients, None))


def test_a_backward_that_fails_is_not_taken_for_a_missing_one(hosts):
    with pytest.raises(Exception, match="asked to throw"):
        hosts[0].run(subgraphs.gradients, "probe_groups", backward="fail")


@pytest.mark.parametrize("name", zoo.FAMILIES)
def test_openvino_runs_a_zoo_network_as_one_region(mxnet, tmp_path, name):
    prefix, images, logits = mxnet.run(zoo.export, name, str(tmp_path), batch=1)
    symbol, args, aux = mx.model.load_checkpoint(prefix, 0)
    args["data"] = mx.nd.array(images)
    compiled = symbol.optimize_for("openvino", args, aux)
    plain, actual = (
        s.bind(mx.cpu(), args, aux_states=aux).forward()[0].asnumpy() for s in (symbol, compiled)
    )

    report = mx.subgraph.report(compiled)
    assert [(region.backend_runs, region.runtime_runs) for region in report.regions] == [(1, 0)]
    assert report.stayed == []
    assert zoo.relative_error(actual, plain) < 1e-4
    assert zoo.relative_error(actual, logits) < 1e-4
