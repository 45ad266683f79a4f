"""A small tree beside its part of the network, with an input's path marked."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from forest_encodings import evaluate
from forest_encodings.arrays import Floats, Ints, row_of_each_entry
from forest_encodings.errors import InputError
from forest_encodings.evaluate import Model
from forest_encodings.forest import LEAF, Forest
from forest_encodings.lifting import sweep
from forest_encodings.network import Network
from forest_encodings.pairing import NONE
from verifier.support.files import PathLike
from verifier.support.plotting import save_figure
from verifier.support.text import plot_text

_MOST_LEAVES, _MOST_INPUTS = 32, 128
_MARKED, _PLAIN, _LINE = "#f6b26b", "#e8eef7", "#9aa5b1"
_MARKED_LINE = "#c2570c"


def draw_pair(
    models: tuple[Model, Model], row: Sequence[float] | None, names: Sequence[str], path: PathLike
) -> None:
    """Draws the tree whose units are at fault on `row`, or else the smallest tree."""
    forest, network = drawable(models)
    point = None if row is None else np.array(row)
    nodes, units = _nodes_and_units(forest, network, point)
    tree = int(forest.tree_of(nodes[0]))
    below = "" if nodes[0] in forest.trees.root else f", below node {forest.node_id[nodes[0]]}"
    figure = Figure(figsize=(16, max(6, 0.45 * len(units))), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[1.2, 1])
    _draw(left, _tree_graph(forest, nodes, point, names), f"Tree {tree}{below}")
    title = f"Its units in the {network.activation_name} network"
    _draw(right, _network_graph(network, units, point, names), title)
    if point is not None:
        figure.supxlabel("Orange: the counterexample's path, and the units that are on")
    save_figure(figure, path)


def drawable(models: tuple[Model, Model]) -> tuple[Forest, Network]:
    for forest, network in (models, models[::-1]):
        if isinstance(forest, Forest) and isinstance(network, Network):
            return forest, network
    raise InputError("--plot draws a forest beside a network; leave it out for other pairs")


def _nodes_and_units(forest: Forest, network: Network, row: Floats | None) -> tuple[range, Ints]:
    """Of a large tree, only a subtree on the row's way."""
    swept = sweep(network, forest, forest.accepts.within(network.accepts))
    trees, leaves = forest.trees, forest.leaves
    target = trees.root[np.diff(trees.root).argmin() + 1] - 1
    if row is not None:
        reached = evaluate.reached_leaves(forest, row[None])[0]
        target = reached[swept.cancels[leaves.searchsorted(reached)].argmin()]
    tree = forest.tree_of(target)
    first, end = trees.root[tree], trees.root[tree + 1]
    while end - first > 2 * _MOST_LEAVES:
        first, end = (
            (first + 1, trees.right[first])
            if target < trees.right[first]
            else (trees.right[first], end)
        )
    shown = (first <= leaves) & (leaves < end)
    units = swept.unit_of_leaf[shown & (swept.unit_of_leaf != NONE)]
    per_leaf, spare = divmod(len(network.second.bias), len(leaves))
    if per_leaf and not spare:  # units that match no leaf are shown where they were built
        strays = (swept.tree_of_unit == NONE) & np.repeat(shown, per_leaf)
        units = np.union1d(units, np.flatnonzero(strays))
    return range(first, end), units


def _tree_graph(forest: Forest, nodes: range, row: Floats | None, names: Sequence[str]) -> Any:
    trees, graph = forest.trees, nx.DiGraph()
    reached = -1
    if row is not None:
        reached = int(evaluate.reached_leaves(forest, row[None])[0, forest.tree_of(nodes[0])])
    for node in nodes:
        graph.add_node(node, label=_node_label(forest, node, names))
        if trees.feature[node] != LEAF:
            graph.add_edges_from([(node, node + 1), (node, int(trees.right[node]))])
    depth = nx.shortest_path_length(graph, nodes[0])
    marked = nx.ancestors(graph, reached) | {reached} if reached >= 0 else set()
    leaves = [node for node in nodes if trees.feature[node] == LEAF]
    height = {leaf: -float(rank) for rank, leaf in enumerate(leaves)}
    for node in reversed(nodes):
        if node not in height:
            height[node] = (height[node + 1] + height[trees.right[node]]) / 2
        graph.nodes[node].update(place=(depth[node], height[node]), marked=node in marked)
    return graph


def _node_label(forest: Forest, node: int, names: Sequence[str]) -> str:
    trees, classes = forest.trees, forest.readout.classes
    if trees.feature[node] != LEAF:
        cuts = trees.cuts[trees.cut_start[node] : trees.cut_start[node + 1]]
        test = f"≤ {cuts[0]:.6g}" if len(cuts) == 1 else "in a set"
        return f"{plot_text(names[trees.feature[node]])}\n{test}"
    votes = forest.votes.take(np.array([node])).to_table(forest.readout.n_scores)[0]
    if classes is None or np.count_nonzero(votes) == 0 or len(votes) == 1:
        return f"{votes[0]:.3g}"
    return plot_text(classes[votes.argmax()])


def _network_graph(network: Network, units: Ints, row: Floats | None, names: Sequence[str]) -> Any:
    part, graph = network.only_units(units), nx.DiGraph()
    classes = network.readout.classes if network.readout.n_scores > 1 else None
    off = np.zeros(len(part.first.bias)), np.zeros(len(units))
    values = off if row is None else evaluate.unit_values(part, row)
    # Of a deep tree's tests, those above the subtree go first, since every unit reads them.
    readers = np.bincount(part.second.source, minlength=len(part.first.bias))
    inputs = np.argsort(readers, kind="stable")[:_MOST_INPUTS]
    for source in np.unique(part.first.take(inputs).source % network.n_features):
        graph.add_node((0, source), label=plot_text(names[source]), marked=row is not None)
    for unit in inputs:
        label = f"bias {part.first.bias[unit]:.6g}"
        graph.add_node((1, unit), label=label, marked=values[0][unit] > 0)
    for unit, number in enumerate(units):
        graph.add_node((2, unit), label=f"unit {number}", marked=values[1][unit] > 0)
    voter = row_of_each_entry(part.votes.start)
    for score in np.unique(part.votes.score):
        label = "score" if classes is None else plot_text(classes[score])
        on = np.any(values[1][voter[part.votes.score == score]] > 0)
        graph.add_node((3, score), label=label, marked=on)
    links = [
        (part.first.source % network.n_features, row_of_each_entry(part.first.start)),
        (part.second.source, row_of_each_entry(part.second.start)),
        (voter, part.votes.score),
    ]
    for layer, (below, above) in enumerate(links):
        edges = (((layer, a), (layer + 1, b)) for a, b in zip(below, above, strict=True))
        graph.add_edges_from(edge for edge in edges if edge[0] in graph and edge[1] in graph)
    for layer in range(4):
        members = sorted(node for node in graph if node[0] == layer)
        for rank, node in enumerate(members):
            graph.nodes[node]["place"] = layer, -(rank + 0.5) / len(members)
    return graph


def _draw(axes: Any, graph: Any, title: str) -> None:
    place, marked = (nx.get_node_attributes(graph, key) for key in ("place", "marked"))
    colours = [_MARKED_LINE if marked[a] and marked[b] else _LINE for a, b in graph.edges]
    nx.draw_networkx_edges(graph, place, ax=axes, edge_color=colours, arrows=False)
    for node, label in graph.nodes(data="label"):
        box = {"boxstyle": "round", "fc": _MARKED if marked[node] else _PLAIN, "ec": _LINE}
        nx.draw_networkx_labels(graph, place, {node: label}, font_size=9, bbox=box, ax=axes)
    axes.set_title(title)
    axes.margins(0.1, 0.03)
    axes.set_axis_off()
