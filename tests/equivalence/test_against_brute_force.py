from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

from differential import CASES
from forest_encodings.arrays import row_of_each_entry
from forest_encodings.readout import Votes
from real_pairs import real_libraries
from small_models import FAULTS, World, check_against_brute_force
from verifier import verify
from verifier.networks.activations import derive_network
from verifier.readers.opening import open_model

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_verdicts_match_brute_force(case):
    @settings(max_examples=min(max(case.share, 3), 40))
    @given(seeds)
    def check(seed):
        assert case.run(seed) != "unknown"

    check()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_thousand_planted_faults_are_decided(fault):
    verdicts = Counter()
    for seed in range(200):
        world = World(seed, n_features=2, width=4)
        forest = world.forest(world.readout(plain=True), n_trees=1 + seed % 3, sets=False)
        network = derive_network(forest, ("heaviside", "relu")[seed % 2], None, world.missing)
        faulty = world.plant(network, fault)
        result = verify(forest, faulty, bounds=world.bounds)
        verdicts[check_against_brute_force(result, forest, faulty, world.rows)] += 1
    assert verdicts["different"] >= 3
    assert verdicts["equivalent"] >= 3


def shuffled(network, random):
    network = network.only_units(random.permutation(len(network.second.bias)))
    order = random.permutation(len(network.first.bias))
    source = np.argsort(order)[network.second.source].astype(np.int32)
    first = network.first.take(order)
    return replace(network, first=first, second=network.second._replace(source=source))


def rescaled(network, random):
    """Each unit's inputs times a power of two; a ReLU unit's outputs then take the inverse."""
    layers, below = [], np.ones(2 * network.n_features)
    for layer in (network.first, network.second):
        factor = 2.0 ** random.integers(-8, 9, len(layer.bias))
        weight = layer.weight * factor[row_of_each_entry(layer.start)] / below[layer.source]
        layers.append(layer._replace(weight=weight, bias=layer.bias * factor))
        below = factor if network.activation_name == "relu" else np.ones(len(factor))
    value = network.votes.value / below[row_of_each_entry(network.votes.start)]
    votes = network.votes._replace(value=value)
    return replace(network, first=layers[0], second=layers[1], votes=votes)


@pytest.mark.parametrize("engine", ["auto", "sat", "smt"])
@pytest.mark.parametrize("activation", ["heaviside", "relu"])
@settings(max_examples=10)
@given(seed=seeds)
def test_shuffled_and_rescaled_units_still_prove(activation, engine, seed):
    world = World(seed, dtype="float32")
    forest = world.forest(world.readout(plain=True), leaves="pure", sets=False)
    network = derive_network(forest, activation, None, world.missing)
    changed = rescaled(shuffled(network, world.random), world.random)
    result = verify(forest, changed, engine=engine)
    assert result.verdict == "equivalent"
    assert "votes" not in result.checks[0].method  # sweeping alone was enough


@given(seeds)
def test_a_unit_that_reads_two_features_is_decided(seed):
    world = World(seed, n_features=2, missing=False)
    forest = world.forest(n_trees=2, sets=False)
    network = derive_network(forest, ("heaviside", "relu")[seed % 2], None, False)
    first = network.first
    if len(first.bias):
        first = first._replace(
            start=np.r_[0, first.start[1:] + 1],
            source=np.r_[1 - first.source[0], first.source].astype(np.int32),
            weight=np.r_[world.random.choice([1e-7, -0.3]), first.weight],
        )
    oblique = replace(network, first=first)
    result = verify(forest, oblique, bounds=world.bounds)
    check_against_brute_force(result, forest, oblique, world.rows)


@pytest.mark.parametrize("engine", ["auto", "sat", "smt"])
@given(seed=seeds)
@settings(max_examples=10)
def test_integer_and_binary_features(engine, seed):
    world = World(seed, dtype="float32", missing=False, n_features=2)
    world.values = [[-1.5, 0.0, 0.5, 1.0, 2.5]] * 2
    first = world.forest()
    second = world.relative(first)
    rows = np.array([[a, b] for a in (-2, -1, 0, 1, 2, 3) for b in (0, 1)], float)
    bounds = {"x0": {"min": -2.5, "max": 3.5, "integer": True}, "x1": "binary"}
    check_against_brute_force(
        verify(first, second, bounds=bounds, engine=engine), first, second, rows
    )


@pytest.mark.parametrize(
    ("tied_vote", "verdict"), [(0.5, "equivalent"), (0.3, "unknown")], ids=["exact", "inexact"]
)
def test_a_tie_in_one_model_alone_is_settled_only_if_its_votes_add_exactly(tied_vote, verdict):
    stumps = RandomForestClassifier(3, bootstrap=False).fit([[0], [1]], [0, 1])
    first = open_model(stumps).read("float32")
    votes = Votes.from_table(np.tile([[0, 0], [tied_vote, tied_vote], [0.1, 0.9]], (3, 1)))
    second = replace(first, votes=votes, readout=replace(first.readout, ordered=False))
    assert verify(first, second, data=np.linspace(-1, 2, 3000)[:, None]).verdict == verdict


def test_a_tie_whose_own_votes_add_exactly_is_settled_in_any_order():
    """Elsewhere this export's sums are inexact, and here only the export is tied."""
    assert real_libraries("auto", 1000237) == "equivalent"
