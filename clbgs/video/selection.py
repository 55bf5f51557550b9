"""Reads the wanted part of a source, and outlasts a live one's outages."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from clbgs.errors import FileError, ParameterError
from clbgs.video.bounds import ROUNDING, checked
from clbgs.video.sources.source import Source, SourceFrame

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 30.0


@dataclass(frozen=True)
class Selection:
    """By frame numbers, with both ends included, and by seconds, with `end` excluded."""

    first: int = 0
    last: int | None = None
    start: float = 0
    end: float | None = None
    scored: tuple[int, int] | None = None  # a temporalROI.txt's span. The frames before it are read too

    def __post_init__(self) -> None:
        checked("start", self.start)
        if self.end is not None and checked("end", self.end) <= self.start:
            raise ParameterError(f"`end` must be after `start`, not {self.end:g} with {self.start:g}")

    def read(self, source: Source) -> Generator[SourceFrame]:
        skipped = None
        with closing(source.frames(self.first)) as frames:
            for frame in frames:
                if self._is_over(frame.time) or self._frames_left(frame) < 0:
                    return
                is_early = frame.time < self.start - ROUNDING
                if not (is_early and any(each.packet.is_keyframe for each in frame.stored)):
                    frame.inherit(skipped)
                skipped = frame if is_early else None
                if not is_early:
                    yield frame
                if self._frames_left(frame) == 0:
                    return

    def read_through_outages(self, source: Source) -> Generator[SourceFrame | None]:
        """Gives None, several times a second, while a live source that has given frames is away."""
        pause = FIRST_RETRY_SECONDS
        while True:
            try:
                with closing(self.read(source)) as frames:
                    for frame in frames:
                        pause, source.outage = FIRST_RETRY_SECONDS, None
                        yield frame
                return
            except FileError as failure:
                if source.started is None:
                    raise
                source.outage = str(failure)
            retry = time.monotonic() + pause
            while time.monotonic() < retry:
                yield None
                if self._is_over(time.time() - source.started.timestamp()):
                    return
                time.sleep(0.05)
            pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def expected_length(self, source: Source) -> int | None:
        by_time = None if self.end is None else math.ceil(self.end * source.rate)
        first, last = self.scored or (self.first, self.last)
        ends = [end for end in (source.length, by_time, None if last is None else last + 1) if end is not None]
        return max(0, min(ends) - max(first, round(self.start * source.rate))) if ends else None

    def _frames_left(self, frame: SourceFrame) -> float:
        by_number = math.inf if self.last is None else self.last - frame.number
        return by_number if self.scored is None else min(by_number, self.scored[1] - frame.scored_number)

    def _is_over(self, seconds: float) -> bool:
        return self.end is not None and seconds >= self.end - ROUNDING
