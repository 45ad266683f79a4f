"""A network's second layer as gates, read from its weights alone.

A unit becomes a gate only if, as executed in floating point, it has one value on a conjunction
and is exactly 0 elsewhere. Any other unit is *loose*.

Heaviside: the sum is a bias plus one step function per feature. It is a gate if it reaches 0 with
every feature at its best level, and falls short with any one feature lower, in both cases by more
than the rounding error (which is none when all weights lie on one narrow binary grid).

ReLU: it is a gate if each input, whenever positive, cancels the whole bias on its own. No term is
positive and rounding is monotone, so the sum is then the bias or at most 0. That is the Heaviside
case with every weight -1 and a bias of 0.
"""

import math
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Bools, Floats, Ints
from forest_encodings.cells import CellSets
from forest_encodings.forest import LEAF
from forest_encodings.gates import Gates, grown
from forest_encodings.kernel import kernel, lean_kernel
from forest_encodings.network import Layer

_GATE, _DEAD, _LOOSE = range(3)
_SHORT = 128


class Inputs(NamedTuple):
    """The first layer: where each unit is positive, and `least` and `finite` from `Switches`."""

    on: CellSets
    least: Floats
    finite: Bools


class _Steps(NamedTuple):
    """Scratch space for one unit: at `edge[i]`, the level of `feature[i]` changes by `rise[i]`."""

    edge: Ints
    feature: Ints
    rise: Floats
    order: Ints
    #: For each step in sorted order, the level after it; NaN if the next step is at the same edge.
    level: Floats


@kernel
def unit_gates(layer: Layer, inputs: Inputs, first: Ints, relu: bool) -> tuple[Gates, Bools]:
    """A gate per unit, and which units are loose. A loose unit's gate is not alive."""
    n_units = len(layer.bias)
    start = np.zeros(n_units + 1, np.int64)
    alive, loose = np.zeros(n_units, np.bool_), np.zeros(n_units, np.bool_)
    edges = np.empty(2 * len(layer.source) + 16, np.int32)
    room = 1
    for unit in range(n_units):
        room = max(room, 4 * (layer.start[unit + 1] - layer.start[unit]))
    steps = _Steps(
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(room),
    )
    for unit in range(n_units):
        start[unit + 1] = start[unit]
        count = _collect(layer, unit, inputs, relu, steps)
        if count < 0:
            loose[unit] = True
            continue
        if relu and layer.bias[unit] <= 0:
            continue
        if start[unit] + 2 * count > len(edges):
            edges = grown(edges, start[unit] + 2 * count)
        if count <= _SHORT:
            _rank_few(steps.edge, count, steps.order)
        else:
            _rank_many(steps.edge, count, steps.order)
        bias, error = (0.0, 0.0) if relu else (layer.bias[unit], _rounding_error(layer, unit))
        kind, end = _sweep(steps, count, first, bias, error, edges, start[unit])
        alive[unit], loose[unit] = kind == _GATE, kind == _LOOSE
        if kind == _GATE:
            start[unit + 1] = end
    return Gates(start, edges[: start[-1]], alive), loose


@lean_kernel
def _collect(layer: Layer, unit: int, inputs: Inputs, relu: bool, steps: _Steps) -> int:
    """Write down the steps of the unit's inputs. Returns their count, or -1 for a loose unit."""
    count = 0
    for entry in range(layer.start[unit], layer.start[unit + 1]):
        source, rise = layer.source[entry], layer.weight[entry]
        feature = inputs.on.feature[source]
        begin, end = inputs.on.start[source], inputs.on.start[source + 1]
        if feature == LEAF:
            return -1
        if begin == end or (rise == 0 and (inputs.finite[source] or not relu)):
            continue
        if relu:
            if not (rise < 0 and layer.bias[unit] + rise * inputs.least[source] <= 0):
                return -1
            rise = -1.0
        for position in range(begin, end):
            steps.edge[count], steps.feature[count] = inputs.on.edges[position], feature
            steps.rise[count] = rise
            count, rise = count + 1, -rise
    return count


@lean_kernel
def _rank_few(edge: Ints, count: int, order: Ints) -> None:
    """Counting the smaller keys has no branches, so it beats sorting on paths of usual length."""
    for step in range(count):
        rank = 0
        for other in range(count):
            rank += edge[other] < edge[step] + (other < step)
        order[rank] = step


@kernel
def _rank_many(edge: Ints, count: int, order: Ints) -> None:
    """A radix sort, a byte at a time, so that a deep tree costs no more than its paths."""
    earlier, place = np.empty(count, np.int64), np.empty(257, np.int64)
    largest = edge[0]
    for step in range(count):
        order[step], largest = step, max(largest, edge[step])
    for shift in range(0, 32, 8):
        if largest >> shift == 0:
            break
        place[:] = 0
        for rank in range(count):
            earlier[rank] = order[rank]
            place[(edge[rank] >> shift & 255) + 1] += 1
        for byte in range(256):
            place[byte + 1] += place[byte]
        for rank in range(count):
            byte = edge[earlier[rank]] >> shift & 255
            order[place[byte]] = earlier[rank]
            place[byte] += 1


@lean_kernel
def _rounding_error(layer: Layer, unit: int) -> float:
    """A bound that covers both the unit's sum and the sums in `_sweep`."""
    begin, end = layer.start[unit], layer.start[unit + 1]
    size = abs(layer.bias[unit])
    for entry in range(begin, end):
        size += abs(layer.weight[entry])
    if size == 0:
        return 0.0
    if not 1e-250 < size < 1e250:
        return np.inf
    grid = math.ldexp(1.0, math.frexp(size)[1] - 48)
    per_grid = 1 / grid
    exact = np.floor(layer.bias[unit] * per_grid) * grid == layer.bias[unit]
    for entry in range(begin, end):
        exact &= np.floor(layer.weight[entry] * per_grid) * grid == layer.weight[entry]
    return 0.0 if exact else float(size * (end - begin + 2) * 2.0**-48)


@lean_kernel
def _sweep(
    steps: _Steps, count: int, first: Ints, bias: float, error: float, edges: Ints, written: int
) -> tuple[int, int]:
    """Block the cells below each feature's best level. Returns the unit's kind and the new end."""
    begin, top, least_drop = written, bias, np.inf
    group = 0
    while group < count:
        feature = steps.feature[steps.order[group]]
        starts_bare = steps.edge[steps.order[group]] > first[feature]
        level, best = 0.0, 0.0 if starts_bare else -np.inf
        end = group
        while end < count and steps.feature[steps.order[end]] == feature:
            level += steps.rise[steps.order[end]]
            if end + 1 < count and steps.edge[steps.order[end + 1]] == steps.edge[steps.order[end]]:
                steps.level[end] = np.nan
            else:
                steps.level[end], best = level, max(best, level)
            end += 1
        top += best
        for piece in range(group - starts_bare, end + 1):
            if piece < group:
                edge, level = first[feature], 0.0
            elif piece < end:
                edge, level = steps.edge[steps.order[piece]], steps.level[piece]
            else:
                edge, level = first[feature + 1], best
            if np.isnan(level):
                continue
            if level < best:
                least_drop = min(least_drop, best - level)
            if (level < best) != ((written - begin) % 2 == 1):
                if written > begin and edges[written - 1] == edge:
                    written -= 1
                else:
                    edges[written] = edge
                    written += 1
        group = end
    if top < -error:
        return _DEAD, written
    return _GATE if top >= error and top - least_drop < -error else _LOOSE, written
