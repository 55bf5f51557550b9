"""Threads with short queues, so that decoding, subtraction and writing overlap in flat memory."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, Full, Queue
from threading import Event, Thread

QUEUE_LENGTH = 8
_POLL_SECONDS = 0.05
# A camera or stream that has gone silent must not hold up the end of the run.
_PATIENCE_SECONDS = 2


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - started


class Producer[T]:
    """Runs a generator ahead of its reader. Its failure reaches the reader after its items."""

    def __init__(self, items: Generator[T], stopped: Callable[[], bool] = bool, length: int = QUEUE_LENGTH) -> None:
        self.busy = Stopwatch()
        self._queue: Queue[T | BaseException] = Queue(length)
        self._stopped, self._closed = stopped, Event()
        self._thread = Thread(target=self._produce, args=(items,), daemon=True)
        self._thread.start()

    def _produce(self, items: Generator[T]) -> None:
        with closing(items):
            item: T | BaseException | None = None
            while not isinstance(item, BaseException) and not self._closed.is_set():
                try:
                    with self.busy.running():
                        item = next(items)
                except BaseException as ending:
                    item = ending
                self._offer(item)

    def _offer(self, item: T | BaseException) -> None:
        while not self._closed.is_set():
            with suppress(Full):
                return self._queue.put(item, timeout=_POLL_SECONDS)
        return None

    def __iter__(self) -> Iterator[T]:
        while not self._stopped():
            try:
                item = self._queue.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, BaseException):
                raise item
            yield item

    def close(self) -> bool:
        """Whether the generator has ended."""
        self._closed.set()
        self._thread.join(_PATIENCE_SECONDS)
        return not self._thread.is_alive()


class Consumer[T]:
    """Calls a function on each item, behind its writer. After a failure it discards the rest."""

    def __init__(self, consume: Callable[[T], None]) -> None:
        self.busy = Stopwatch()
        self.failure: BaseException | None = None
        self._queue: Queue[T | None] = Queue(QUEUE_LENGTH)
        self._thread = Thread(target=self._consume, args=(consume,), daemon=True)
        self._thread.start()

    def _consume(self, consume: Callable[[T], None]) -> None:
        while (item := self._queue.get()) is not None:
            try:
                if self.failure is None:
                    with self.busy.running():
                        consume(item)
            except BaseException as failure:
                self.failure = failure

    def put(self, item: T) -> None:
        self._queue.put(item)

    def close(self) -> None:
        """Waits until every item has been consumed, and raises the failure if there was one."""
        self._queue.put(None)
        self._thread.join()
        if self.failure is not None:
            raise self.failure
