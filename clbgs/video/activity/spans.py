"""Merges stretches of movement into events."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from clbgs.video.bounds import ROUNDING, checked

Corners = tuple[int, int, int, int]  # left, top, right and bottom, with the far ones excluded

_LONGEST_BLINK = 0.2  # seconds for which a moving object may be lost without that breaking its span


@dataclass(frozen=True)
class Event:
    """A time in which something travels. Times are seconds from the first frame, and are never padded."""

    number: int  # from 1
    file: str  # the name of the file in which it starts
    start: float
    end: float  # when `lastFrame` is over
    firstFrame: int
    lastFrame: int  # included
    peakTime: float  # when its largest object is largest
    peakArea: float  # that object's share of the picture
    box: tuple[int, int, int, int]  # x, y, width and height of all its movement
    complete: bool  # False if the footage ended, or the run was stopped, in the middle of it


@dataclass(frozen=True)
class Rules:
    """In seconds, and in shares of the whole picture."""

    minDuration: float = 0.2
    mergeGap: float = 2.0
    minArea: float = 0.00002
    maxArea: float = 1.0

    def __post_init__(self) -> None:
        checked("minDuration", self.minDuration)
        checked("mergeGap", self.mergeGap)
        checked("maxArea", self.maxArea, checked("minArea", self.minArea, 0, 1), 1)


class Instant(NamedTuple):
    start: float
    end: float
    number: int
    file: str


@dataclass(frozen=True)
class Span:
    first: Instant
    last: Instant
    peak: tuple[float, float]  # share and time
    corners: Corners
    is_event: bool = False

    def __or__(self, other: Span) -> Span:
        mine, theirs = self.corners, other.corners
        return Span(
            min(self.first, other.first),
            max(self.last, other.last),
            max(self.peak, other.peak, key=lambda peak: (peak[0], -peak[1])),
            (min(mine[0], theirs[0]), min(mine[1], theirs[1]), max(mine[2], theirs[2]), max(mine[3], theirs[3])),
            self.is_event or other.is_event,
        )


class Timeline:
    """Takes spans in any order, since an object is known to travel only some time after it sets off."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._spans = rules, list[Span]()
        self._count, self._settled = 0, -1  # the events given, and their last frame

    def add(self, span: Span) -> None:
        if span.first.number <= self._settled:
            return
        merged: list[Span] = []
        for each in sorted([*self._spans, span], key=lambda each: each.first):
            while merged and self._touch(merged[-1], each):
                each = merged.pop() | each
            if not each.is_event and self._is_long(each):
                each = replace(each, is_event=True)
            earlier = [index for index, other in enumerate(merged) if other.is_event and self._is_near(other, each)]
            if each.is_event and earlier:
                each, merged = merged[earlier[0]] | each, merged[: earlier[0]]
            merged.append(each)
        self._spans = merged

    def take_ended(self, horizon: float) -> list[Event]:
        """The events that nothing which starts at `horizon` or later could join."""
        self._spans = [span for span in self._spans if span.is_event or horizon <= span.last.end + _LONGEST_BLINK]
        ended = []
        while self._spans and self._spans[0].is_event:
            later = min([horizon, *(span.first.start for span in self._spans[1:])])
            if later - self._spans[0].last.end < max(self._rules.mergeGap - ROUNDING, ROUNDING):
                break
            ended.append(self._take(complete=True))
        return ended

    def take_all(self, cut_after: float) -> list[Event]:
        """Those that last beyond `cut_after` are incomplete."""
        self._spans = [span for span in self._spans if span.is_event]
        return [self._take(complete=span.last.end < cut_after) for span in list(self._spans)]

    def ongoing(self, horizon: float) -> Event | None:
        """The next event as it stands, once its start is certain."""
        is_begun = self._spans and self._spans[0].is_event and self._spans[0].first.start <= horizon
        return self._event(self._spans[0], complete=False) if is_begun else None

    def earliest_unknown(self, horizon: float) -> float:
        """The earliest start of an event other than the ongoing one."""
        waiting = self._spans[self.ongoing(horizon) is not None :]
        return min([horizon, *(span.first.start for span in waiting)])

    def _touch(self, earlier: Span, later: Span) -> bool:
        gap = later.first.start - earlier.last.end
        is_brief = gap <= _LONGEST_BLINK or later.first.number == earlier.last.number + 1
        return gap <= ROUNDING or (is_brief and self._is_near(earlier, later))

    def _is_near(self, earlier: Span, later: Span) -> bool:
        return later.first.start - earlier.last.end < self._rules.mergeGap - ROUNDING

    def _is_long(self, span: Span) -> bool:
        lasts = span.last.end - span.first.start >= self._rules.minDuration - ROUNDING
        return lasts and span.last.number > span.first.number

    def _take(self, *, complete: bool) -> Event:
        event = self._event(self._spans.pop(0), complete=complete)
        self._count, self._settled = event.number, event.lastFrame
        return event

    def _event(self, span: Span, *, complete: bool) -> Event:
        first, last, (left, top, right, bottom) = span.first, span.last, span.corners
        times = round(first.start, 6), round(last.end, 6)
        peak = round(span.peak[1], 6), round(span.peak[0], 8)
        box = left, top, right - left, bottom - top
        return Event(self._count + 1, first.file, *times, first.number, last.number, *peak, box, complete)
