"""Saving matplotlib figures, without a display or pyplot's global state."""

from pathlib import Path
from typing import TYPE_CHECKING

from verifier.support.files import PathLike, check_output, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def save_figure(figure: "Figure", path: PathLike) -> None:
    check_output(path, PICTURE_SUFFIXES)
    with writing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130, bbox_inches="tight")
