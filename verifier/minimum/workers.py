"""Where units of work run: in this process, on this machine's cores, or on a Dask cluster."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

from forest_encodings.errors import InputError
from verifier.minimum.workshop import Unit, Workshop, run_on_worker
from verifier.support.deadline import Deadline
from verifier.support.extras import require

# Starting processes takes about a second, which a short search should not pay.
_SECONDS_ALONE = 1.5
_QUEUEING_SECONDS = 1
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2


class Workers(ExitStack):
    """This process alone. Closing the workers ends their work."""

    #: The errors that mean that a unit was lost, and may run again.
    losses: tuple[type[BaseException], ...] = ()

    def __init__(self, workshop: Workshop) -> None:
        super().__init__()
        self._workshop = workshop

    def capacity(self) -> int:
        """How many units to have under way."""
        return 1

    def submit(self, unit: Unit, seconds: float) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(unit.run(self._workshop, seconds))
        return future

    def _send(self, executor: Any, unit: Unit, seconds: float) -> Future[Any]:
        question = self._workshop.problem, self._workshop.symmetry
        future: Future[Any] = executor.submit(run_on_worker, *question, unit, seconds)
        return future


class Cores(Workers):
    """This process at first, then `jobs` others, or one per core."""

    losses = (BrokenExecutor, CancelledError)

    def __init__(self, workshop: Workshop, jobs: int | None) -> None:
        super().__init__(workshop)
        self._jobs, self._started = jobs, time.monotonic()
        self._pool: Any = None
        self.callback(self._stop)

    def capacity(self) -> int:
        if time.monotonic() - self._started < _SECONDS_ALONE:
            return 1
        if self._jobs is None:
            from joblib import cpu_count

            self._jobs = int(cpu_count())
        return self._jobs + (self._jobs > 1)  # one more waits, so that no core does

    def submit(self, unit: Unit, seconds: float) -> Future[Any]:
        if self.capacity() == 1:
            return super().submit(unit, seconds)
        if self._pool is None:
            # Unlike multiprocessing, loky does not run the user's script again in each worker.
            from joblib.externals.loky import ProcessPoolExecutor

            self._pool = ProcessPoolExecutor(
                self._jobs, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
        try:
            with _holding_interrupts():
                return _once_queued(self._send(self._pool, unit, seconds))
        except BrokenExecutor:
            self._stop()
            raise

    def _stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _once_queued(future: Future[Any]) -> Future[Any]:
    """loky's thread crashes if the pool is killed before it has taken up a new unit."""
    patience = Deadline(_QUEUEING_SECONDS)
    while patience.remaining and not (future.running() or future.done()):
        time.sleep(0.001)
    return future


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Workers that start in here inherit the block, so Ctrl-C cannot break their start-up."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Cluster(Workers):
    """The workers of a Dask scheduler, which may come and go."""

    def __init__(self, workshop: Workshop, address: str) -> None:
        super().__init__(workshop)
        distributed = require("distributed", "dask")
        try:
            # A client that fails to connect hangs when it is collected, so knock first. The
            # caller's thread may have an event loop already, as in a notebook.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _knock(distributed, address)).result()
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address}; start one, or check the address"
            ) from error
        self._client = self.enter_context(client)
        self._executor = client.get_executor(pure=False)
        self._threads, self._counted = 0, -float("inf")
        closed = distributed.client.ClosedClientError
        self.losses = (distributed.KilledWorker, CancelledError, OSError, closed)

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS and self._client.status == "running":
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads + 1

    def submit(self, unit: Unit, seconds: float) -> Future[Any]:
        return self._send(self._executor, unit, seconds)


async def _knock(distributed: Any, address: str) -> None:
    connection = await distributed.comm.connect(address, timeout=_CONNECT_SECONDS)
    await connection.close()
