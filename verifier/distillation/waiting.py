"""Keeping the steps of a run within its time limit."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from verifier.support.deadline import Deadline
from verifier.support.progress import progress

_TICK_SECONDS = 0.1


class Steps:
    """Gives each step its share of the time that is left, and notes if one used it up."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline, self.cut_short = deadline, False

    @contextmanager
    def next(self, share: float) -> Iterator[Deadline]:
        limit = self._deadline.share(share)
        yield limit
        self.cut_short |= not limit.remaining


def run_aside(description: str, work: Callable[[], object], deadline: Deadline) -> None:
    """Wait for scikit-learn in a way that a timeout or Ctrl-C can end.

    Its tree cannot be interrupted, and its networks swallow Ctrl-C. Both free the GIL, so they run
    on a thread, which is left to finish on its own if the wait ends first.
    """
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    deadline.check()
    threading.Thread(target=run, daemon=True).start()
    with progress(description, unit="ticks") as bar:
        while wait([outcome], _TICK_SECONDS).not_done:
            deadline.check()
            bar.update()
    outcome.result()
