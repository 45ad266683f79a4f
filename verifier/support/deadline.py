"""Time limits. Long work runs in short slices and checks the deadline between them."""

import math
import time

from forest_encodings.errors import InputError


class OutOfTime(Exception):
    """The deadline passed. The job that set it catches this and reports what it has."""


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self.restart(seconds)

    def restart(self, seconds: float | None) -> None:
        if seconds is not None and not seconds > 0:
            raise InputError(f"the timeout is {seconds}; give a positive number of seconds")
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def share(self, share: float) -> "Deadline":
        """A deadline for one step, after this share of the time that is left."""
        return Deadline(max(self.remaining * share, 1e-9))

    def check(self) -> None:
        if self.remaining == 0:
            raise OutOfTime
