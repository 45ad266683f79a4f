"""How to search, as opposed to what for."""

from collections.abc import Callable
from dataclasses import dataclass

from forest_encodings.errors import InputError
from verifier.support.arguments import check_choice, check_count
from verifier.support.files import PathLike, check_output

MAX_JOBS = 256


@dataclass(frozen=True)
class Settings:
    """`verifier.search` explains each field."""

    engine: str = "auto"
    symmetry: bool = True
    jobs: int | None = None
    scheduler: str | None = None
    checkpoint: PathLike | None = None
    until_lower: int | None = None
    until_upper: int | None = None
    seed: int = 0
    watch: Callable[[int, int], None] | None = None

    def __post_init__(self) -> None:
        check_choice(self.engine, "the engine", ("auto", "sat"))
        check_count(self.seed, "the seed", 0, 2**32 - 1)
        if self.jobs is not None:
            check_count(self.jobs, "the number of jobs", 1, MAX_JOBS)
            if self.scheduler is not None:
                raise InputError("a scheduler brings its own workers; leave out the number of jobs")
        for goal in (self.until_lower, self.until_upper):
            if goal is not None:
                check_count(goal, "the bound to reach", 1, 1_000_000)
        check_output(self.checkpoint, (".npz",))
