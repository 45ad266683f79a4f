"""Random models on a domain small enough to list, and a brute-force evaluator in plain Python."""

import itertools
from dataclasses import replace

import numpy as np

from forest_encodings.arrays import starts_of
from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF, Forest, Nodes, make_forest
from forest_encodings.readout import Readout, Votes

ANCHORS = [0.0, 1.0, -3.7, 0.1, 1e-38, 1e30, -1e-3, 16777216.0]
FAULTS = ["bias one float", "bias one input float", "sign", "dropped edge", "swapped class"]


class World:
    """A few neighbouring floats for each feature, and perhaps NaN."""

    def __init__(
        self, seed, *, dtype=None, missing=None, n_features=None, width=5, anchors=ANCHORS
    ):
        self.random = random = np.random.default_rng(seed)
        self.dtype = dtype or random.choice(["float32", "float32", "float64"]).item()
        self.missing = bool(random.random() < 0.25) if missing is None else missing
        self.values = [
            self._neighbours(width, anchors) for _ in range(n_features or random.integers(1, 4))
        ]
        self.bounds = [{"min": v[0], "max": v[-1], "missing": self.missing} for v in self.values]
        axes = [values + [np.nan] * self.missing for values in self.values]
        self.rows = np.array(list(itertools.product(*axes)))

    def _neighbours(self, width, anchors):
        as_type = np.dtype(self.dtype).type
        value, values = as_type(self.random.choice(anchors)), []
        for _ in range(width // 2):
            value = np.nextafter(value, as_type(-np.inf))
        for _ in range(width):
            values.append(float(value))
            value = np.nextafter(value, as_type(np.inf))
        return values

    def readout(self, n_classes=None, *, plain=False):
        random = self.random
        n_classes = n_classes or int(random.integers(2, 4))
        margin = n_classes == 2 and not plain and random.random() < 0.4
        zeros = np.zeros(1 if margin else n_classes)
        if plain:
            return Readout(zeros, zeros, np.arange(n_classes))
        dtype = random.choice(["float32", "float64"]).item()

        def sometimes():
            values = random.choice([0.0, 0.1, -0.3, 0.5], len(zeros)) * (random.random() < 0.3)
            return values.astype(dtype).astype(float)

        divisor = float(random.choice([1, 3, 10]))
        cut = float(random.choice([0.0, 0.1, 0.5])) if margin else None
        return Readout(sometimes(), sometimes(), np.arange(n_classes), dtype, divisor, cut)

    def forest(self, readout=None, *, n_trees=None, leaves=None, depth=3, sets=True):
        random, readout = self.random, readout or self.readout()
        leaves = leaves or random.choice(["pure", "pure", "tenths", "signed"])
        nodes, table = [], []

        def grow(levels):
            place = len(nodes)
            nodes.append(None)
            table.append(np.zeros(readout.n_scores))
            if levels == 0 or random.random() < 0.15:
                nodes[place] = (LEAF, LEAF, 0, [])
                table[place] = self._votes(leaves, readout)
                return place
            feature = int(random.integers(len(self.values)))
            n_cuts = random.choice([1, 1, 1, 1, 1, 0, 2, 3]) if sets else 1
            cuts = sorted(random.choice(self.values[feature], n_cuts, replace=False))
            nodes[place] = (grow(levels - 1), grow(levels - 1), feature, cuts)
            return place

        roots = [grow(depth) for _ in range(n_trees or random.integers(1, 5))]
        left, right, feature, cuts = zip(*nodes, strict=True)
        found = Nodes(
            *map(np.array, (roots, left, right, feature)),
            nan_left=random.random(len(nodes)) < 0.5,
            cuts=np.array([cut for own in cuts for cut in own], float),
            node_id=np.arange(len(nodes)),
            cut_start=starts_of([len(own) for own in cuts]),
        )
        accepts = Domain.every(len(self.values), self.dtype, missing=self.missing)
        return make_forest(found, Votes.from_table(np.array(table)), readout, accepts)

    def _votes(self, leaves, readout):
        n_scores = readout.n_scores
        if leaves in ("pure", "fifths"):
            votes = np.arange(n_scores) == self.random.integers(max(n_scores, 2))
            votes = votes * (1.0 if leaves == "pure" else 0.2)
        else:
            votes = self.random.integers(-3 * (leaves == "signed"), 4, n_scores) / 10
        return votes.astype(readout.dtype).astype(float)

    def relative(self, forest):
        """A forest that is close to the given one, and often equal to it."""
        random = self.random
        change = random.choice(["order", "leaf", "cut", "nan", "readout", "drop", "double"])
        trees, votes = forest.trees, forest.votes
        if change == "leaf" and len(votes.value):
            value = votes.value.copy()
            value[random.integers(len(value))] *= random.choice([0.0, 0.5, 2.0])
            return replace(forest, votes=votes._replace(value=value))
        single = np.flatnonzero(np.diff(trees.cut_start) == 1)
        if change == "cut" and len(single):
            node, cuts = random.choice(single), trees.cuts.copy()
            cuts[trees.cut_start[node]] = random.choice(self.values[trees.feature[node]])
            return replace(forest, trees=trees._replace(cuts=cuts))
        if change == "nan":
            flipped = trees.nan_left ^ (random.random(forest.n_nodes) < 0.2)
            return replace(forest, trees=trees._replace(nan_left=flipped))
        if change == "readout":
            readout = replace(forest.readout, dtype="float32", divisor=7.0)
            start, offset = (
                v.astype("float32").astype(float) for v in (readout.start, readout.offset)
            )
            return replace(forest, readout=replace(readout, start=start, offset=offset))
        order = random.permutation(forest.n_trees)
        if change == "drop" and forest.n_trees > 1:
            order = np.sort(order[1:])
        return with_trees(forest, np.r_[order, order] if change == "double" else order)

    def plant(self, network, fault):
        """The network with one fault, or unchanged if it has no place for that one."""
        random = self.random
        if fault == "swapped class":
            votes, row = network.votes, random.integers(len(network.second.bias))
            table = votes.to_table(network.readout.n_scores)
            table[row] = np.roll(table[row], 1) if table.shape[1] > 1 else -table[row]
            return replace(network, votes=Votes.from_table(table))
        name = random.choice(["first", "second"])
        layer = getattr(network, name)
        field = (
            "bias" if "bias" in fault or (fault == "sign" and random.random() < 0.3) else "weight"
        )
        numbers = getattr(layer, field).copy()
        if len(numbers):
            place = random.integers(len(numbers))
            if "bias" in fault:
                as_type = np.dtype(self.dtype if "input" in fault else "float64").type
                moved = np.nextafter(
                    as_type(numbers[place]), as_type(random.choice([-1, 1]) * np.inf)
                )
                numbers[place] = moved
            else:
                numbers[place] *= -1 if fault == "sign" else 0
        return replace(network, **{name: layer._replace(**{field: numbers})})


def with_trees(forest, order):
    """The forest made of these of its trees, in this order."""
    trees = forest.trees
    spans = [np.arange(trees.root[t], trees.root[t + 1]) for t in order]
    old, roots = np.concatenate(spans), starts_of([len(span) for span in spans])[:-1]
    place = np.arange(len(old))
    inner = trees.feature[old] != LEAF
    cuts = [trees.cuts[trees.cut_start[node] : trees.cut_start[node + 1]] for node in old]
    nodes = Nodes(
        roots,
        np.where(inner, place + 1, LEAF),
        trees.right[old] - old + place,
        trees.feature[old],
        trees.nan_left[old],
        np.concatenate(cuts),
        forest.node_id[old],
        starts_of([len(own) for own in cuts]),
    )
    return make_forest(nodes, forest.votes.take(old), forest.readout, forest.accepts)


def brute_force(model, rows):
    """Labels or values by the documented rules, sharing no code with the package."""
    with np.errstate(all="ignore"):
        return [_read_out(model.readout, _addends(model, row)) for row in rows.tolist()]


def _addends(model, row):
    active = _leaves(model.trees, row) if isinstance(model, Forest) else _units(model, row)
    votes = model.votes
    return [
        (votes.score[entry], votes.value[entry] * amount)
        for index, amount in active
        for entry in range(votes.start[index], votes.start[index + 1])
    ]


def _leaves(trees, row):
    for node in trees.root[:-1]:
        while trees.feature[node] != LEAF:
            x = row[trees.feature[node]]
            below = sum(
                c < x for c in trees.cuts[trees.cut_start[node] : trees.cut_start[node + 1]]
            )
            left = trees.nan_left[node] if x != x else below % 2 == 0
            node = node + 1 if left else trees.right[node]
        yield node, 1.0


def _units(network, row):
    relu = network.activation_name == "relu"
    values = [0.0 if x != x else x for x in row] + [float(x != x) for x in row]
    for layer in (network.first, network.second):
        start, source, weight, sums = (part.tolist() for part in layer)
        for unit in range(len(sums)):
            for entry in range(start[unit], start[unit + 1]):
                sums[unit] += weight[entry] * values[source[entry]]
        values = [(z if relu else 1.0) if z >= 0 else 0.0 for z in sums]
    return [(unit, value) for unit, value in enumerate(values) if value]


def _read_out(readout, addends):
    as_type = np.dtype(readout.dtype).type
    sums = [as_type(start) for start in readout.start]
    for score, value in addends:
        sums[score] += as_type(value)
    scores = [
        float(total / as_type(readout.divisor) + as_type(offset))
        for total, offset in zip(sums, readout.offset, strict=True)
    ]
    if readout.skips_absent:
        voted = {score for score, _ in addends}
        scores = [value if score in voted else -np.inf for score, value in enumerate(scores)]
    if readout.classes is None:
        return scores[0]
    return readout.classes[
        int(scores[0] >= readout.cut if readout.cut is not None else np.argmax(scores))
    ]


def check_against_brute_force(result, first, second, rows):
    """The verdict is decided and right, and a counterexample is one. Returns the verdict."""
    differ = np.array(brute_force(first, rows)) != np.array(brute_force(second, rows))
    assert result.verdict == ("different" if differ.any() else "equivalent"), str(result)
    if differ.any():
        row = np.array([result.counterexample.input])
        assert ((rows == row) | (np.isnan(rows) & np.isnan(row))).all(axis=1).any()
        labels = brute_force(first, row)[0], brute_force(second, row)[0]
        assert labels == result.counterexample.labels
        assert labels[0] != labels[1]
        assert np.isfinite(row).all() == np.isfinite(rows[differ]).all(axis=1).any()
    return result.verdict
