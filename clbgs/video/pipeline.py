"""Reads a source in one thread, analyses its frames in the caller's, and feeds each sink in one of its own."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from typing import Protocol

from clbgs.errors import error
from clbgs.subtractor import BackgroundSubtractor
from clbgs.video.admission import Admission
from clbgs.video.selection import Selection
from clbgs.video.sources.source import Source, SourceFrame
from clbgs.video.threads import QUEUE_LENGTH, Consumer, Producer, Stopwatch

type Sinks[T] = Mapping[str, Callable[[T], None]]


class Analysis[T](Protocol):
    subtractor: BackgroundSubtractor
    outlasts_outages: bool

    def prepare(self, frame: SourceFrame) -> object:
        """What the reader's thread can do ahead."""

    def feed(self, frame: SourceFrame) -> Iterable[T]: ...

    def flush(self) -> Iterable[T]:
        """The frames have ended, for good or for now."""


class Pipeline[T]:
    """`stopped` is asked before each frame. Once it is true, the pipeline ends as if the footage had."""

    def __init__(
        self, source: Source, selection: Selection, analysis: Analysis[T], stopped: Callable[[], bool] = bool
    ) -> None:
        self._source, self._selection, self._analysis, self._stopped = source, selection, analysis, stopped
        self._consumers: dict[str, Consumer[T]] = {}
        self._decoding, self._subtracting = Stopwatch(), Stopwatch()
        self.interrupted = False
        # Both count from the first result, which waits for the kernels to be built.
        self.seconds = 0.0
        self.busy_seconds: dict[str, float] = {}

    def results(self) -> Generator[T]:
        """Damage raises after everything that could be read."""
        analysis, source = self._analysis, self._source
        admission = Admission(source, analysis.subtractor)
        # Frames that wait here can no longer be dropped, and would add to a live source's delay.
        with closing(Producer(self._read(), self._should_stop, QUEUE_LENGTH if source.path else 1)) as reader:
            self._decoding = reader.busy
            try:
                for frame in reader:
                    with self._subtracting.running():
                        if frame is not None:
                            admission.check(frame)
                        results = list(analysis.flush() if frame is None else analysis.feed(frame))
                    yield from results
            except error:
                yield from analysis.flush()
                raise
        yield from analysis.flush()
        if not self.interrupted:
            source.raise_damage()

    def run(self, open_sinks: Callable[[ExitStack], Sinks[T]], watchers: Iterable[Callable[[T], None]] = ()) -> None:
        """No sink is opened until there is something to put in it. Watchers are called in this thread."""
        with closing(self.results()) as results, ExitStack() as stack:
            if (first := next(results, None)) is None:
                if self.interrupted:
                    return
                is_whole = self._selection == Selection()
                raise self._source.unreadable(f"it has no frames{'' if is_whole else ' in the range asked for'}")
            self._consumers = {name: Consumer(sink) for name, sink in open_sinks(stack).items()}
            self._decoding.seconds = self._subtracting.seconds = 0
            stack.callback(self._note_times, time.perf_counter())
            for consumer in self._consumers.values():
                stack.callback(consumer.close)
            takers = [*(consumer.put for consumer in self._consumers.values()), *watchers]
            for result in chain([first], results):
                for take in takers:
                    take(result)

    def _read(self) -> Generator[SourceFrame | None]:
        read = self._selection.read_through_outages if self._analysis.outlasts_outages else self._selection.read
        with closing(read(self._source)) as frames:
            for frame in frames:
                if frame is not None:
                    self._analysis.prepare(frame)
                yield frame

    def _should_stop(self) -> bool:
        self.interrupted = self._stopped()
        return self.interrupted or any(consumer.failure for consumer in self._consumers.values())

    def _note_times(self, started: float) -> None:
        self.seconds = time.perf_counter() - started
        self.busy_seconds = {
            "decode": self._decoding.seconds,
            "subtract": self._subtracting.seconds,
            **{f"write {name}": consumer.busy.seconds for name, consumer in self._consumers.items()},
        }
