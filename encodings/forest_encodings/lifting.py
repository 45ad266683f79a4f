"""A network as a forest, lifted from its weights alone.

Each second-layer unit that is a gate is matched with a leaf of a given forest, the *skeleton*, that
has the same gate. The lifted forest is the skeleton with the units' votes on its leaves, followed
by one tree for each unit that is left over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forest_encodings import floats, intervals, rounding
from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry, starts_of
from forest_encodings.cells import Cells, CellSets, Tests, divide, tests_of
from forest_encodings.domain import Domain
from forest_encodings.first_layer import switches_of
from forest_encodings.forest import LEAF, Forest, Nodes, Trees, make_forest
from forest_encodings.gates import Gates, leaf_gates
from forest_encodings.network import RELU, Network
from forest_encodings.pairing import NONE, Items, pair_items
from forest_encodings.readout import Votes
from forest_encodings.second_layer import Inputs, unit_gates
from forest_encodings.tabulate import Row, tabulate

_SPLITS_PER_UNIT = 300
_SPLITS_IN_ALL = 100_000
_FEWEST_SPLITS = 30


@dataclass(frozen=True, eq=False)
class Sweep:
    """A network's units, matched with the skeleton's leaves."""

    network: Network
    skeleton: Forest | None
    cells: Cells
    #: The first layer's tests on the cells, then the skeleton's.
    tests: list[CellSets]
    gates: Gates
    loose: Bools
    #: Each gate's value where it is on, and what it then votes.
    height: Floats
    votes: Votes
    #: For each leaf, in preorder: its unit or `NONE`, and whether the two cancel exactly.
    unit_of_leaf: Ints
    cancels: Bools

    @property
    def may_vote(self) -> Bools:
        return (self.gates.alive | self.loose) & (np.diff(self.votes.start) > 0)

    @property
    def left_over(self) -> Ints:
        """The units that may vote but have no leaf."""
        return np.flatnonzero(self.may_vote & (self.tree_of_unit == NONE))

    @cached_property
    def tree_of_unit(self) -> Ints:
        """The tree of each unit's leaf, or `NONE`."""
        tree = np.full(len(self.loose), NONE)
        if self.skeleton:
            matched = self.unit_of_leaf != NONE
            leaves_per_tree = (np.diff(self.skeleton.trees.root) + 1) // 2
            tree_of_leaf = np.repeat(np.arange(self.skeleton.n_trees), leaves_per_tree)
            tree[self.unit_of_leaf[matched]] = tree_of_leaf[matched]
        return tree

    @property
    def in_tree_order(self) -> bool:
        """Whether the matched units add their votes in the order of the trees."""
        return bool(np.all(np.diff(self.tree_of_unit[self.tree_of_unit != NONE]) >= 0))

    @cached_property
    def same_arithmetic(self) -> bool:
        """Whether network and skeleton must agree wherever all units cancel their leaves."""
        forest = self.skeleton
        if forest is None or not rounding.same_readout(forest.readout, self.network.readout):
            return False
        return (forest.readout.ordered and self.in_tree_order) or rounding.sums_of(forest).exact

    @property
    def proves_equal(self) -> bool:
        """Whether the two give the same class position, or value, on the whole domain."""
        return bool(self.cancels.all()) and not len(self.left_over) and self.same_arithmetic

    def steps(self) -> list[list[int]]:
        """The units that may vote, in order, in runs of which at most one unit is on."""
        voting = np.flatnonzero(self.may_vote)
        tree = self.tree_of_unit[voting]
        breaks = np.flatnonzero((tree[1:] != tree[:-1]) | (tree[1:] == NONE)) + 1
        return [run.tolist() for run in np.split(voting, breaks) if len(run)]


class Lifted(NamedTuple):
    """Each vote lies between `forest.votes.value` and `upper`; they differ only at open leaves."""

    forest: Forest
    upper: Floats
    #: For each node, the unit that it stands for, or `NONE`; at a leaf, bounds on its value.
    unit: Ints
    bounds: Floats


def sweep(network: Network, skeleton: Forest | None, domain: Domain, *more: Tests) -> Sweep:
    """`more` are further tests to put on the same cells."""
    switches = switches_of(network, domain.dtype)
    groups = [switches.tests] + ([tests_of(skeleton.trees)] if skeleton else [])
    cells, sets = divide(domain, *groups, *more)
    relu = network.activation.same_as(RELU)
    inputs = Inputs(sets[0], switches.least, switches.finite)
    gates, loose = unit_gates(network.second, inputs, cells.first, relu)
    if not (relu or network.activation_name == "heaviside"):
        gates, loose = gates._replace(alive=np.zeros_like(loose)), np.ones_like(loose)
    height = network.second.bias if relu else np.ones(len(loose))
    with np.errstate(over="ignore"):
        values = network.votes.value * np.repeat(height, np.diff(network.votes.start))
    votes = network.votes._replace(value=floats.nearest(values, network.readout.dtype))
    partner, cancels = np.zeros(0, np.int64), np.zeros(0, np.bool_)
    if skeleton:
        own = leaf_gates(skeleton.trees, sets[1], cells.first)
        partner, same = pair_items(
            Items(own.start, own.edges, skeleton.leaf_votes, own.alive),
            Items(gates.start, gates.edges, votes, gates.alive),
        )
        cancels = same | ~own.alive
    return Sweep(network, skeleton, cells, sets, gates, loose, height, votes, partner, cancels)


def lift(
    swept: Sweep, between_units: Callable[[], None], *, tables_for_loose: bool = True
) -> Lifted:
    """The network as a forest, on the domain of the sweep. An untabulated unit may be anything."""
    network, domain = swept.network, swept.cells.domain
    left_over = swept.left_over
    n_loose = int(swept.loose[left_over].sum())
    budget = min(_SPLITS_PER_UNIT, _SPLITS_IN_ALL // max(n_loose, 1)) * tables_for_loose
    tables = []
    for unit in left_over:
        between_units()
        if not swept.loose[unit]:
            tables.append(_gate_table(swept, unit))
        elif budget >= _FEWEST_SPLITS:
            tables.append(tabulate(network, unit, domain, budget))
        else:
            tables.append([Row(low=-np.inf, high=np.inf)])
    parts = [_on_skeleton(swept, swept.skeleton)] if swept.skeleton else []
    if tables or not parts:
        parts.append(_from_tables(tables or [[Row()]], left_over if tables else [NONE], swept))
    trees = _joined([part[0] for part in parts])
    unit = np.concatenate([part[1] for part in parts])
    bounds = np.hstack([part[2] for part in parts])

    voting = (unit != NONE) & (trees.feature == LEAF) & bounds.any(axis=0)
    rows = network.votes.take(unit[voting])
    unit_ranges = bounds[:, voting][:, row_of_each_entry(rows.start)]
    lower, upper = intervals.vote_ranges(rows.value, unit_ranges, network.readout.dtype)
    votes = Votes(rows.start[np.r_[0, np.cumsum(voting)]], rows.score, np.ascontiguousarray(lower))
    accepts = network.accepts.before_cast(domain.dtype)
    forest = Forest(trees, votes, network.readout, accepts, unit, network.feature_names)
    return Lifted(forest, upper, unit, bounds)


def _on_skeleton(swept: Sweep, skeleton: Forest) -> tuple[Trees, Ints, Floats]:
    unit = np.full(skeleton.n_nodes, NONE)
    unit[skeleton.leaves] = swept.unit_of_leaf
    height = np.r_[swept.height, 0.0][unit]
    return skeleton.trees, unit, np.array([height, height])


def _gate_table(swept: Sweep, unit: int) -> list[Row]:
    """A chain with a test per feature, which goes right to a leaf of 0 on the blocked cells."""
    cells, gates = swept.cells, swept.gates
    edges = gates.edges[gates.start[unit] : gates.start[unit + 1]]
    rows: list[Row] = []
    for feature in np.unique(cells.feature_of(np.r_[edges[::2], edges[1::2] - 1])):
        first, end = cells.first[feature : feature + 2]
        numbers_end = end - cells.domain.missing[feature]
        cuts = [-np.inf] * int(np.sum(edges <= first) % 2)
        cuts += list(cells.top[edges[(first < edges) & (edges < numbers_end)] - 1])
        nan_passes = bool(np.sum(edges < end) % 2 == 0)
        rows += [Row(feature, tuple(cuts), nan_passes, len(rows) + 2, len(rows) + 1), Row()]
    return [*rows, Row(low=swept.height[unit], high=swept.height[unit])]


def _from_tables(
    tables: list[list[Row]], units: Ints | list[int], swept: Sweep
) -> tuple[Trees, Ints, Floats]:
    sizes = [len(table) for table in tables]
    roots = starts_of(sizes)[:-1]
    base = np.repeat(roots, sizes)
    feature, cuts, nan_left, left, right, low, high = zip(
        *(row for table in tables for row in table), strict=True
    )
    nodes = Nodes(
        roots=roots,
        left=np.where(np.array(left) == LEAF, LEAF, base + left),
        right=base + right,
        feature=np.array(feature),
        nan_left=np.array(nan_left),
        cuts=np.array([cut for own in cuts for cut in own], np.float64),
        node_id=np.arange(len(base)),
        cut_start=starts_of([len(own) for own in cuts]),
    )
    no_votes = Votes.from_table(np.zeros((len(base), 0)))
    forest = make_forest(nodes, no_votes, swept.network.readout, swept.cells.domain)
    kept = forest.node_id
    return forest.trees, np.repeat(units, sizes)[kept], np.array([low, high])[:, kept]


def _joined(parts: list[Trees]) -> Trees:
    if len(parts) == 1:
        return parts[0]
    one, other = parts
    shift = len(one.feature)
    return Trees(
        np.r_[one.root[:-1], other.root + shift],
        np.r_[one.feature, other.feature],
        np.r_[one.right, np.where(other.right == LEAF, LEAF, other.right + shift)].astype(np.int32),
        np.r_[one.nan_left, other.nan_left],
        np.r_[one.cut_start[:-1], other.cut_start + len(one.cuts)],
        np.r_[one.cuts, other.cuts],
    )
