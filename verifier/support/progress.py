"""Progress on standard error, shown only on a terminal and only once work has lasted a second."""

from typing import Any


def progress(description: str, *, total: int | None = None, unit: str = "steps") -> Any:
    """A tqdm bar, for use in a `with` block."""
    from tqdm import tqdm

    return tqdm(desc=description, total=total, unit=f" {unit}", delay=1, leave=False, disable=None)
