"""Spreads an archive over a Dask cluster whose workers see the same files."""

import logging
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
lazy from asyncio import CancelledError

from clbgs.errors import error
from clbgs.video.jobs.archive import Outcome, Task, perform
from clbgs.video.sources.addresses import printable

_SECONDS_TO_STOP = 60
_stopped_runs: set[str] = set()  # in a worker


def run_on_cluster(
    tasks: Sequence[Task], address: str, device: str | None, stopped: Callable[[], bool]
) -> Iterator[Outcome]:
    """Dask gives the tasks of a worker that dies to another."""
    run = uuid.uuid4().hex
    ended: SimpleQueue[Any] = SimpleQueue()
    with _connect(address) as client:
        pending = {
            client.submit(_perform, task, device, run, key=f"clbgs-{run}-{index}"): task
            for index, task in enumerate(tasks)
        }
        for future in pending:
            future.add_done_callback(ended.put)
        deadline = math.inf
        while pending and time.monotonic() < deadline:
            if stopped() and deadline == math.inf:
                # Cancelling a future does not reach a task that is running.
                workers = client.run(_stop, run, on_error="ignore")
                deadline = time.monotonic() + (_SECONDS_TO_STOP if workers else 0)
            with suppress(Empty):
                future = ended.get(timeout=0.1)
                yield _outcome(future, pending.pop(future))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise error("`scheduler` needs Dask. Install clbgs with the [dask] extra (pip install distributed).") from None
    logging.disable(logging.ERROR)  # Dask logs a lost scheduler as tracebacks; each task gets a line of ours
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError, ValueError, RuntimeError:
        shown = printable(address if "://" in address else f"tcp://{address}")
        raise error(f"Cannot reach a Dask scheduler at {shown}") from None


def _outcome(future: Any, task: Task) -> Outcome:
    try:
        return Outcome(*future.result())
    except (Exception, CancelledError) as failure:
        cause = str(failure).partition("\n")[0]
        return Outcome("failed", f"{task.source.label}: {type(failure).__name__} on the cluster: {cause}")


def _perform(task: Task, device: str | None, run: str) -> Outcome:
    return perform(task, device, lambda: run in _stopped_runs)


def _stop(run: str) -> None:
    _stopped_runs.add(run)
