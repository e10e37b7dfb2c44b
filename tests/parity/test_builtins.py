"""Every built-in operator against MXNet's, on the calls that parity.cases lists."""

import importlib
import pkgutil
from collections import defaultdict

import numpy as np
import pytest

from opsmith import _registry
from parity import cases
from parity.harness import ScenarioError, assert_same
from parity.scenarios import custom, operators


def cases_by_operator():
    found = defaultdict(list)
    for module in pkgutil.iter_modules(cases.__path__, "parity.cases."):
        for case in importlib.import_module(module.name).cases(np.random.default_rng(0)):
            found[case.operator].append(case)
    return dict(found)


CASES = cases_by_operator()


@pytest.fixture(scope="module", autouse=True)
def python_operator(mxnet, ours):
    mxnet.run(custom.register)
    ours.run(custom.register)


def test_every_builtin_has_a_case():
    names = {definition.name for definition in _registry.builtins.values()}
    assert names - set(CASES) == set(), "list calls of these in a module of tests/parity/cases"


@pytest.mark.parametrize("way", [operators.eager, operators.symbolic])
@pytest.mark.parametrize("name", CASES)
def test_operator(name, way, mxnet, ours):
    differences = []
    for case in CASES[name]:
        try:
            assert_same(ours.run(way, case), mxnet.run(way, case), case.tolerance)
        except (AssertionError, ScenarioError) as error:
            differences.append(f"{case}\n{error}")
    if differences:
        pytest.fail("\n\n".join(differences), pytrace=False)


def test_every_alias_names_the_same_operator_in_mxnet(mxnet):
    aliases = {name: found.name for name, found in _registry.builtins.items() if name != found.name}
    del aliases["CuDNNBatchNorm"]  # only MXNet's CUDA builds have it
    theirs = mxnet.run(operators.registered_names, [*aliases, *aliases.values()])
    assert {alias: theirs[alias] for alias in aliases} == {alias: theirs[aliases[alias]] for alias in aliases}
