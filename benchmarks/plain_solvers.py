"""Baselines: what one would write with a solver and no sweeping.

Each takes scikit-learn forests with two classes and pure leaves, and returns "equivalent",
"different", or None at the cap.
"""

import multiprocessing
import time
from collections import defaultdict
from itertools import pairwise

import numpy as np


def leaf_paths(tree):
    """Each leaf's label and its tests, as (feature, threshold, goes left)."""
    waiting = [(0, [])]
    while waiting:
        node, path = waiting.pop()
        if tree.children_left[node] < 0:
            yield int(tree.value[node].argmax()), path
            continue
        test = int(tree.feature[node]), float(tree.threshold[node])
        waiting.append((tree.children_left[node], [*path, (*test, True)]))
        waiting.append((tree.children_right[node], [*path, (*test, False)]))


def z3_forest_against_network(forest):
    """One formula over the reals: nested if-then-else trees against Heaviside units."""
    import z3

    x = z3.RealVector("x", forest.n_features_in_)

    def vote(tree, node):
        if tree.children_left[node] < 0:
            return z3.RealVal(int(tree.value[node].argmax()))
        left, right = vote(tree, tree.children_left[node]), vote(tree, tree.children_right[node])
        return z3.If(x[tree.feature[node]] <= float(tree.threshold[node]), left, right)

    def step(z):
        return z3.If(z >= 0, z3.RealVal(1), z3.RealVal(0))

    outputs = [[z3.RealVal(0)], [z3.RealVal(0)]]
    for member in forest.estimators_:
        for label, path in leaf_paths(member.tree_):
            edges = [step(t - x[f]) if left else 1 - step(t - x[f]) for f, t, left in path]
            outputs[label].append(step(z3.Sum(edges) - len(path) + 0.5))
    votes = z3.Sum([vote(member.tree_, 0) for member in forest.estimators_])
    solver = z3.Solver()
    solver.add((2 * votes > len(forest.estimators_)) != (z3.Sum(outputs[1]) > z3.Sum(outputs[0])))
    return "equivalent" if solver.check() == z3.unsat else "different"


def cadical_forest_against_network(forest):
    """One CNF: path variables against units as cardinality constraints, and counted votes."""
    from pysat.card import CardEnc
    from pysat.formula import IDPool
    from pysat.solvers import Cadical195

    pool, solver = IDPool(), Cadical195()

    def at_least(literals, bound):
        gate = pool.id()
        if not 0 < bound <= len(literals):
            solver.add_clause([gate if bound <= 0 else -gate])
            return gate
        for clause in CardEnc.atleast(literals, bound, vpool=pool).clauses:
            solver.add_clause([-gate, *clause])
        for clause in CardEnc.atmost(literals, bound - 1, vpool=pool).clauses:
            solver.add_clause([gate, *clause])
        return gate

    thresholds, votes, units = defaultdict(set), [], ([], [])
    for member in forest.estimators_:
        votes.append(pool.id())
        for label, path in leaf_paths(member.tree_):
            tests = [pool.id((f, t)) * (1 if left else -1) for f, t, left in path]
            solver.add_clause([*(-test for test in tests), votes[-1] * (1 if label else -1)])
            units[label].append(at_least(tests, len(tests)))
            for feature, threshold, _ in path:
                thresholds[feature].add(threshold)
    for feature, own in thresholds.items():
        for low, high in pairwise(sorted(own)):
            solver.add_clause([-pool.id((feature, low)), pool.id((feature, high))])
    first = at_least(votes, len(votes) // 2 + 1)
    second = at_least(units[1] + [-unit for unit in units[0]], len(units[0]) + 1)
    solver.append_formula([[first, second], [-first, -second]])
    return "different" if solver.solve() else "equivalent"


def cp_sat_two_forests(first, second):
    """A variable per threshold and per leaf, one leaf per tree, and the two majorities differ."""
    from ortools.sat.python import cp_model

    model, below, labels = cp_model.CpModel(), defaultdict(dict), []

    def test(feature, threshold, left):
        cut = np.float32(threshold)
        cut = float(cut if float(cut) <= threshold else np.nextafter(cut, np.float32(-np.inf)))
        if cut not in below[feature]:
            below[feature][cut] = model.new_bool_var("")
        return below[feature][cut] if left else ~below[feature][cut]

    for forest in (first, second):
        members, ones = getattr(forest, "estimators_", [forest]), []
        for member in members:
            leaves = []
            for label, path in leaf_paths(member.tree_):
                leaves.append(model.new_bool_var(""))
                model.add_bool_and([test(*step) for step in path]).only_enforce_if(leaves[-1])
                ones += leaves[-1:] * label
            model.add_exactly_one(leaves)
        labels.append(model.new_bool_var(""))
        model.add(2 * sum(ones) > len(members)).only_enforce_if(labels[-1])
        model.add(2 * sum(ones) <= len(members)).only_enforce_if(~labels[-1])
    for own in below.values():
        for low, high in pairwise(sorted(own)):
            model.add_implication(own[low], own[high])
    model.add(labels[0] != labels[1])
    status = cp_model.CpSolver().solve(model)
    return {cp_model.INFEASIBLE: "equivalent", cp_model.OPTIMAL: "different"}[status]


def capped(cap, function, *arguments):
    """Seconds and the result, in a child process. Imports and start-up are not counted."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_run, args=(theirs, function, arguments))
    child.start()
    ours.recv()
    outcome = ours.recv() if ours.poll(cap) else (cap, None)
    child.kill()
    child.join()
    return outcome


def _run(pipe, function, arguments):
    import pysat.solvers  # noqa: F401
    import z3  # noqa: F401
    from ortools.sat.python import cp_model  # noqa: F401

    pipe.send("ready")
    started = time.perf_counter()
    result = function(*arguments)
    pipe.send((time.perf_counter() - started, result))
