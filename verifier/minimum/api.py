"""`search` and `bounds`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from forest_encodings.errors import InputError
from verifier.certificates.folder import Written, check_place
from verifier.minimum.coordinator import find_minimum
from verifier.minimum.result import SearchResult
from verifier.minimum.settings import Settings
from verifier.minimum.survey.result import BoundsResult
from verifier.minimum.survey.running import survey
from verifier.minimum.task import majority_task, table_task
from verifier.support.deadline import Deadline
from verifier.support.files import PathLike

__all__ = ["BoundsResult", "SearchResult", "bounds", "search"]


def search(
    data: Any = None,
    target: Any = None,
    *,
    trees: int,
    n: int | None = None,
    cube: bool = False,
    engine: Literal["auto", "sat"] = "auto",
    symmetry: bool = True,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    certificate: PathLike | None = None,
    until_lower: int | None = None,
    until_upper: int | None = None,
    seed: int = 0,
    watch: Callable[[int, int], None] | None = None,
) -> SearchResult:
    """Find the majority forest of `trees` trees with the fewest leaves.

    It must classify `data` (a path, data frame or array) as `target` (a column, or the labels)
    says, or else the parity-threshold set X_n, or with `cube` majority on all of {0, 1}^n.

    The search runs on `jobs` processes (by default one per core), or on the Dask `scheduler` at
    an address. At the `timeout` or Ctrl-C it returns the bounds so far. It keeps its state in the
    `checkpoint` file, and goes on from there if the file exists. With `until_lower` or
    `until_upper` it works only on the bounds named, and stops once they are reached or ruled out.
    `symmetry=False` turns symmetry breaking off. `seed` varies the resampling. `watch` is called
    with both bounds between units of work. `certificate` is a folder for the proofs.
    """
    deadline = Deadline(timeout)
    settings = Settings(
        engine, symmetry, jobs, scheduler, checkpoint, until_lower, until_upper, seed, watch
    )
    if (n is None) == (data is None):
        raise InputError("give either n, or data and its target, but not both")
    if (data is None) != (target is None):
        raise InputError("data and a target go together; name the column that holds the labels")
    if cube and n is None:
        raise InputError("the whole cube needs n; leave out cube for a table")
    task = table_task(data, target, trees) if n is None else majority_task(n, trees, cube=cube)
    check_place(certificate)
    result = SearchResult.of(find_minimum(task, settings, deadline))
    if certificate is None:
        return result
    from verifier.minimum.certifying import certify

    majority = None if n is None else {"n": int(n), "cube": bool(cube)}
    asserted = certify(task, majority, result, settings, Deadline(timeout), certificate)
    return replace(result, certificate=Written(str(certificate), asserted))


def bounds(max_n: int, *, timeout: float | None = 30.0, jobs: int | None = None) -> BoundsResult:
    """L(n, T) beside the paper's bounds, for odd T <= n <= `max_n`, with its claims checked.

    Each cell is searched from nothing, for at most `timeout` seconds.
    """
    return survey(max_n, timeout, Settings(jobs=jobs))
