"""Checkpoints, signals, and workers that die."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import CancelledError, Future

import numpy as np
import psutil
import pytest
from joblib.externals.loky.process_executor import _ExecutorManagerThread

import verifier
from verifier.minimum import workers
from verifier.minimum.budget.frontier import BudgetRefutation
from verifier.minimum.sat_search import SatRefutation
from verifier.minimum.task import majority_task
from verifier.minimum.workshop import Workshop

EAGER_COMMAND = """
from verifier.cli import main
from verifier.minimum import coordinator, workers
coordinator._CHECKPOINT_SECONDS, workers._SECONDS_ALONE = 0.1, 0.2
main()
"""


def wait_until(condition):
    give_up = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def header_of(path):
    with np.load(path) as archive:
        return json.loads(bytes(archive["header"]))


@pytest.mark.parametrize("method", [BudgetRefutation, SatRefutation])
def test_a_running_unit_is_open_and_is_saved(method):
    with Workshop(majority_task(5, 3).problem, True) as workshop:
        first, second = method(workshop, 14), method(workshop, 14)
        assert first.take()
        assert first.take() is None
        assert not first.is_complete
        second.restore(first.save())
        forest = None
        while not forest:
            unit = second.take()
            forest = second.settle(unit, unit.run(workshop, 0.02))
            if not forest:
                second.restore(second.save())
        assert not second.is_complete


@pytest.mark.parametrize("engine", ["auto", "sat"])
def test_lost_units_refute_nothing(engine, monkeypatch):
    def lose(self, unit, seconds):
        future = Future()
        future.set_exception(CancelledError())
        return future

    monkeypatch.setattr(workers.Cores, "submit", lose)
    found = verifier.search(n=7, trees=5, engine=engine, jobs=1)
    assert (found.stopped, found.lower) == ("workers lost", 20 if engine == "auto" else 5)


def test_resuming_goes_on_inside_a_refutation(tmp_path, monkeypatch):
    path, units = tmp_path / "state.npz", []
    submit = workers.Cores.submit

    def interrupt_every_third(self, unit, seconds):
        units.append(unit)
        if len(units) % 3 == 0:
            raise KeyboardInterrupt
        return submit(self, unit, seconds)

    monkeypatch.setattr(workers.Cores, "submit", interrupt_every_third)
    for _ in range(40):
        found = verifier.search(n=7, trees=5, until_lower=22, checkpoint=path, jobs=1)
        if found.stopped != "interrupted":
            break
    # Each step takes at least three units, so starting it afresh would never get through.
    assert (found.lower, found.resumed) == (22, True)


def test_bad_checkpoints(tmp_path):
    path = tmp_path / "state.npz"

    def refuses(message, n=7):
        before = path.read_bytes()
        with pytest.raises(verifier.InputError, match=message):
            verifier.search(n=n, trees=3, checkpoint=path, jobs=1)
        assert path.read_bytes() == before

    verifier.search(n=7, trees=3, until_lower=34, checkpoint=path, jobs=1)
    header, whole, arrays = header_of(path), path.read_bytes(), dict(np.load(path))
    refuses("other rows", n=5)
    for change, message in [({"version": 2}, "version 2"), ({"trees": [0, 1, 1]}, "mislabels")]:
        edited = np.frombuffer(json.dumps(header | change).encode(), np.uint8)
        np.savez(path, **arrays | {"header": edited})
        refuses(message)
    np.savez(path, **arrays | {"rooms_0": arrays["rooms_0"] + 9})
    refuses("out of range")
    np.savez(path, header=arrays["header"])
    refuses("missing")
    np.savez(path, header=np.array([print], dtype=object))
    refuses("not readable")
    path.write_bytes(whole[:-40])
    refuses("not readable")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_signals_leave_a_checkpoint_and_no_process(stop, tmp_path):
    path = tmp_path / "state.npz"
    arguments = f"search --n 7 --trees 3 --engine sat --jobs 2 --json --checkpoint {path}"
    with psutil.Popen(
        [sys.executable, "-c", EAGER_COMMAND, *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            wait_until(lambda: len(process.children()) >= 4)
            children, reached = process.children(), header_of(path)["lower"]
            if stop == signal.SIGINT:
                os.killpg(process.pid, stop)  # as a terminal does
            else:
                process.kill()
            out, err = process.communicate(timeout=120)
        finally:
            if process.poll() is None:
                process.kill()
    wait_until(lambda: not any(map(is_alive, children)))
    if stop == signal.SIGINT:
        assert (process.returncode, json.loads(out)["stopped"]) == (3, "interrupted")
        assert b"Traceback" not in err
    found = verifier.search(n=7, trees=3, engine="sat", checkpoint=path, timeout=0.001, jobs=1)
    assert (found.resumed, found.status) == (True, "bounded")
    assert found.lower >= reached


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_no_scheduler_answers(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        run = cli("search", "--n", 3, "--trees", 3, "--scheduler", address)
    assert (run.code, run.err.count("\n")) == (2, 1)
    assert address in run.err


def test_dask_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    path = tmp_path / "state.npz"
    verifier.search(n=7, trees=3, until_lower=36, checkpoint=path, jobs=1)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    # A forest of 36 leaves exists, so taking a lost unit as refuted could end in a bound of 37.
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker(lower, upper):
            busy = [address for address, tasks in client.processing().items() if tasks]
            if lower == 36 and busy and not killed:
                killed.append(pids[busy[0]])
                os.kill(killed[0], signal.SIGKILL)

        options = {"scheduler": cluster.scheduler_address, "watch": kill_a_busy_worker}
        found = verifier.search(n=7, trees=3, until_lower=37, checkpoint=path, **options)
    assert killed
    assert (found.status, found.upper) == ("optimal", 36)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_the_pool_can_close_right_after_it_got_a_unit(monkeypatch):
    wait = _ExecutorManagerThread.wait_result_broken_or_wakeup

    def wake_late(thread):
        event = wait(thread)
        time.sleep(0.1)
        return event

    monkeypatch.setattr(_ExecutorManagerThread, "wait_result_broken_or_wakeup", wake_late)
    monkeypatch.setattr(workers, "_SECONDS_ALONE", 0)
    with workers.Cores(Workshop(majority_task(3, 3).problem, True), 2) as cores:
        cores.submit(None, 1)
        time.sleep(0.02)
        assert cores.submit(None, 1).running()
