"""A picture of a forest, one tree under another."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.figure import Figure

from verifier.support.text import plot_text

_MAX_INCHES = 60
_MAX_CHARACTERS = 40


class _Box(NamedTuple):
    x: float
    y: int
    text: str
    is_leaf: bool


def draw_forest(trees: list[Any], test_text: Callable[[list[Any]], str], title: str) -> Figure:
    boxes: list[_Box] = []
    edges: list[tuple[_Box, _Box, bool]] = []

    def place(node: Any, y: int, columns: "count[int]") -> _Box:
        if isinstance(node, list):
            yes, no = (place(child, y + 1, columns) for child in node[-2:])
            box = _Box((yes.x + no.x) / 2, y, test_text(node), False)
            edges.extend([(box, yes, True), (box, no, False)])
        else:
            box = _Box(next(columns), y, str(node), True)
        boxes.append(box)
        return box

    for tree in trees:
        place(tree, max((box.y + 1 for box in boxes), default=0), count())
    width, height = max(box.x for box in boxes) + 1, max(box.y for box in boxes) + 1
    column_inches = 0.05 * min(_MAX_CHARACTERS, max(len(box.text) for box in boxes)) + 0.2
    scale = min(1.0, _MAX_INCHES / (width * column_inches), _MAX_INCHES / (height * 0.5))
    figure = Figure((max(4.0, scale * width * column_inches), max(2.0, scale * height * 0.5)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.6, width - 0.4), ylim=(height - 0.5, -0.5))
    axes.set_axis_off()
    axes.set_title(f"{plot_text(title)}\nsolid: yes, dashed: no", fontsize=10)
    for parent, child, yes in edges:
        axes.plot([parent.x, child.x], [parent.y, child.y], "-" if yes else "--", c="grey", lw=0.8)
    labels = sorted({box.text for box in boxes if box.is_leaf})
    for box in boxes:
        colour = colormaps["Pastel1"](labels.index(box.text) % 9) if box.is_leaf else "white"
        frame = {"boxstyle": "round", "facecolor": colour, "edgecolor": "grey"}
        text = plot_text(_shortened(box.text))
        axes.text(box.x, box.y, text, ha="center", va="center", size=max(1, 8 * scale), bbox=frame)
    return figure


def _shortened(text: str) -> str:
    half = _MAX_CHARACTERS // 2
    return text if len(text) <= _MAX_CHARACTERS else f"{text[: half - 3]}...{text[-half:]}"
