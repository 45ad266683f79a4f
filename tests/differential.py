"""Kinds of random case. Each takes a seed, checks a verdict by brute force, and returns it."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import z3
from pysat.formula import CNF
from pysat.solvers import Glucose4

from forest_encodings import evaluate
from forest_encodings.readout import Readout, Votes
from minimality import smallest_forest, smallest_tree
from real_pairs import real_libraries, saved_models
from small_models import FAULTS, World, brute_force, check_against_brute_force, with_trees
from verifier import InputError, check, verify
from verifier.networks.activations import derive_network


def faulty_network(world):
    forest = world.forest()
    activation = world.random.choice(["heaviside", "relu"]).item()
    network = derive_network(forest, activation, None, world.missing)
    return forest, world.plant(network, world.random.choice(FAULTS))


def two_forests(world):
    first = world.forest()
    if world.random.random() < 0.8:
        return first, world.relative(first)
    return first, world.forest(world.readout(), n_trees=2, depth=1)


def skipping_classes(world):
    first = world.forest(replace(world.readout(3), skips_absent=True), leaves="signed")
    return first, replace(world.relative(first), readout=replace(first.readout, skips_absent=False))


def two_networks(world):
    forest, network = faulty_network(world)
    return derive_network(forest, "heaviside", None, world.missing), network


def _domain(world):
    """The whole world by bounds, or some of its rows as a listed set."""
    if world.random.random() < 0.75:
        return {"bounds": world.bounds, "dtype": world.dtype}, world.rows
    rows = world.rows[world.random.integers(len(world.rows), size=12)]
    return {"data": rows, "dtype": world.dtype}, rows


def decide(make, engine, seed):
    world = World(seed)
    first, second = make(world)[:: world.random.choice([1, 1, -1])]
    options, rows = _domain(world)
    result = verify(first, second, engine=engine, **options)
    return check_against_brute_force(result, first, second, rows)


def solve_file(path):
    """Whether a solver that the product does not drive finds the file satisfiable."""
    if path.suffix == ".cnf":
        with Glucose4(bootstrap_with=CNF(from_file=str(path))) as solver:
            return solver.solve()
    to_bits = "simplify", "fpa2bv", "simplify", "propagate-values", "bit-blast", "smt"
    solver = z3.Then(*to_bits, ctx=z3.Context()).solver()
    solver.from_file(str(path))
    answer = solver.check()
    assert answer != z3.unknown
    return answer == z3.sat


def emitted(make, suffix, seed):
    world = World(seed)
    first, second = make(world)
    options, rows = _domain(world)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"miter{suffix}"
        try:
            result = verify(first, second, emit=path, **options)
        except InputError as error:
            assert "emit .smt2" in str(error)  # noqa: PT017
            return "refused"
        assert solve_file(path) == (result.verdict == "different")
    return check_against_brute_force(result, first, second, rows)


def any_order(engine, seed):
    """A runtime that may add in any order is `equivalent` only if every order agrees."""
    world = World(seed, width=3)
    leaves = world.random.choice(["fifths", "tenths", "pure"])
    first = world.forest(world.readout(), leaves=leaves, n_trees=4, depth=2)
    second = replace(first, readout=replace(first.readout, ordered=False))
    result = verify(first, second, bounds=world.bounds, dtype=world.dtype, engine=engine)
    wanted = brute_force(first, world.rows)
    orders = itertools.permutations(range(first.n_trees))
    steady = all(brute_force(with_trees(first, order), world.rows) == wanted for order in orders)
    assert result.verdict in ("equivalent_up_to_ties", *["equivalent"] * steady), str(result)
    return result.verdict


def allowing_ties(engine, seed):
    """With ties allowed, every differing input lies inside the stated bound in both models."""
    world = World(seed)
    models = two_forests(world)
    if seed % 2:  # the same votes with the classes listed backwards, so ties go the other way
        first = world.forest(world.readout(plain=True))
        table = first.votes.to_table(first.readout.n_scores)[:, ::-1]
        backwards = replace(first.readout, classes=first.readout.classes[::-1])
        models = first, replace(first, votes=Votes.from_table(table), readout=backwards)
    options = {"bounds": world.bounds, "dtype": world.dtype, "engine": engine}
    result = verify(*models, allow_ties=True, **options)
    if result.verdict != "equivalent_up_to_ties":
        return check_against_brute_force(result, *models, world.rows)
    labels = [np.array(brute_force(model, world.rows)) for model in models]
    assert result.tie_bound < 1e-4
    for model in models:
        scores = evaluate.scores(model, world.rows[labels[0] != labels[1]])
        assert np.all(evaluate.leads(model.readout, scores) <= result.tie_bound)
    return result.verdict


def regressors(engine, seed):
    world = World(seed)
    readout = Readout(
        np.array([0.5]), np.zeros(1), None, divisor=float(world.random.choice([1, 3]))
    )
    first = world.forest(readout, leaves="signed")
    second = world.relative(first)
    tolerance = world.random.choice([None, 0.0, 0.05, 0.1, 0.3])
    options = {"bounds": world.bounds, "dtype": world.dtype, "engine": engine}
    result = verify(first, second, tolerance=tolerance, **options)
    gaps = np.abs(np.subtract(brute_force(first, world.rows), brute_force(second, world.rows)))
    assert result.tolerance == tolerance or (tolerance is None and result.tolerance < 1e-4)
    assert result.verdict == ("different" if gaps.max() > result.tolerance else "equivalent")
    if result.counterexample:
        row = np.array([result.counterexample.input])
        assert abs(brute_force(first, row)[0] - brute_force(second, row)[0]) > result.tolerance
    return result.verdict


def certified(seed):
    world = World(seed)
    models = (two_forests, faulty_network)[seed % 2](world)
    options, rows = _domain(world)
    with tempfile.TemporaryDirectory() as folder:
        result = verify(*models, certificate=folder, **options)
        assert check(folder, *models)
    return check_against_brute_force(result, *models, rows)


class Case(NamedTuple):
    name: str
    run: Callable[[int], str]
    #: Its weight in the long campaign; the slow kinds get less.
    share: int


_PAIRS = {faulty_network: 10, two_forests: 10, skipping_classes: 1, two_networks: 1}
_OTHERS = {any_order: 1, allowing_ties: 3, regressors: 3, real_libraries: 3, saved_models: 3}
_ENGINES = {"auto": 28, "sat": 8, "smt": 1}
CASES = [
    *(
        Case(f"{make.__name__}-{engine}", partial(decide, make, engine), share * weight)
        for make, share in _PAIRS.items()
        for engine, weight in _ENGINES.items()
    ),
    *(
        Case(f"{run.__name__}-{engine}", partial(run, engine), share * weight)
        for run, share in _OTHERS.items()
        for engine, weight in _ENGINES.items()
    ),
    *(
        Case(f"{make.__name__}-emit{suffix}", partial(emitted, make, suffix), weight)
        for make in _PAIRS
        for suffix, weight in {".cnf": 6, ".smt2": 1}.items()
    ),
    Case("certified", certified, 40),
    Case("smallest_tree", smallest_tree, 30),
    *(
        Case(f"smallest_forest-{name}", partial(smallest_forest, name), 20)
        for name in ("auto", "sat")
    ),
]
