"""L(n, T) against its lower bounds, with a panel for each n."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from verifier.minimum.survey.cell import Cell

_CURVES = {
    "margin": "margin",
    "polynomial": "symmetric polynomial",
    "binomial": "paper, binomial form",
    "paper": "paper",
}


def plot_bounds(cells: Sequence[Cell]) -> Figure:
    sizes = sorted({cell.n for cell in cells})
    figure = Figure((max(6.0, 2.8 * len(sizes)), 4.0), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for axes, n in zip(panels, sizes, strict=True):
        row = [cell for cell in cells if cell.n == n]
        trees = [cell.trees for cell in row]
        for name, label in _CURVES.items():
            axes.plot(trees, [getattr(cell, name) for cell in row], ".--", lw=1, label=label)
        gaps = [[cell.upper - cell.lower for cell in row], [0] * len(row)]
        label = "L(n, T); a bar spans an open cell"
        axes.errorbar(trees, [cell.upper for cell in row], gaps, fmt="ko", capsize=4, label=label)
        axes.set(title=f"n = {n}", xlabel="trees T", xticks=trees, yscale="log")
        axes.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter=ScalarFormatter(),
            minor_formatter=NullFormatter(),
        )
    panels[0].set_ylabel("leaves")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
