"""Sinks that cut events out of the footage as it passes, so that nothing is read twice and live sources work too."""

import math
import re
from abc import ABC, abstractmethod
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from clbgs.video.activity.spans import Event
from clbgs.video.bounds import ROUNDING, checked
from clbgs.video.outputs.excerpts import Excerpt, Piece, Take
from clbgs.video.outputs.files import growing_file, make_folder, writing
from clbgs.video.sources.source import Source
from clbgs.video.watching import Moment

_SOUND_SKEW = 1.0  # seconds by which a file may store sound before or after its picture


@dataclass(frozen=True)
class Cutting:
    before: float = 1.5
    after: float = 2.0
    exact: bool = False
    boxes: bool = False

    def __post_init__(self) -> None:
        checked("before", self.before)
        checked("after", self.after)


def clip_name(stem: str, number: int) -> str:
    return f"{stem}-{number:04}.mp4"


def clip_names(stems: list[str]) -> str:
    """A regular expression."""
    return rf"(?:{'|'.join(map(re.escape, stems))})-\d{{4,}}\.mp4"


class _Tape:
    """The recent past, from which a piece begins."""

    def __init__(self, *, copies: bool) -> None:
        self._copies, self.takes = copies, deque[Take]()
        self._keys: deque[float] = deque()

    def record(self, moment: Moment) -> Take:
        frame = moment.frame
        assert frame is not None
        take = Take(frame.time, frame.stored if self._copies else (), frame.sound, None if self._copies else moment)
        self.takes.append(take)
        if (key := take.key_time()) is not None:
            self._keys.append(key)
        return take

    def start_for(self, wanted: float) -> float:
        """From the first frame at or after `wanted`, since the one before may be hours older."""
        first = next((take.time for take in self.takes if take.time >= wanted - ROUNDING), wanted)
        return self._key_before(first)

    def _key_before(self, time: float) -> float:
        return max((key for key in self._keys if key <= time + ROUNDING), default=time)

    def forget_before(self, time: float, *, has_sound: bool) -> None:
        while len(self._keys) > 1 and self._keys[1] <= time:
            self._keys.popleft()
        # A key frame may be stored with frames that are shown before it.
        oldest = self._key_before(time) - _SOUND_SKEW * (has_sound or self._copies)
        while len(self.takes) > 1 and self.takes[1].time <= oldest:
            self.takes.popleft()


class _Cutter(ABC):
    def __init__(self, source: Source, cutting: Cutting, *, copies: bool) -> None:
        self._source, self._cutting, self._tape = source, cutting, _Tape(copies=copies)
        self._new_excerpt = partial(Excerpt, source=source, copies=copies, boxed=cutting.boxes)
        self._open: dict[int, tuple[Path, Excerpt]] = {}
        self._copies, self._now = copies, -math.inf

    def write(self, moment: Moment) -> None:
        take = None if moment.frame is None else self._tape.record(moment)
        for event in filter(None, [*moment.ended, moment.ongoing]):
            is_new = event.number not in self._open
            if is_new:
                self._open[event.number] = self._begin(event, self._tape.start_for(event.start - self._cutting.before))
            path, excerpt = self._open[event.number]
            excerpt.piece.until, excerpt.piece.is_final = event.end + self._cutting.after, event is not moment.ongoing
            with writing(path):
                for earlier in self._tape.takes if is_new else ():
                    if earlier is not take:
                        excerpt.add(earlier)
        self._now = self._now if take is None else take.time
        for number, (path, excerpt) in list(self._open.items()):
            if take is not None:
                with writing(path):
                    excerpt.add(take)
            if take is None or (excerpt.piece.is_final and take.time > excerpt.piece.until + _SOUND_SKEW):
                self._end(number)
        if take is None:
            self._tape = _Tape(copies=self._copies)
        else:
            self._tape.forget_before(moment.earliest_unknown - self._cutting.before, has_sound=self._source.has_sound)

    @abstractmethod
    def _begin(self, event: Event, start: float) -> tuple[Path, Excerpt]: ...

    @abstractmethod
    def _end(self, number: int) -> None: ...


class Clips(_Cutter):
    """A file for each event. Leaving `stack` completes those that are open."""

    def __init__(self, folder: Path, stem: str, source: Source, cutting: Cutting, stack: ExitStack) -> None:
        super().__init__(source, cutting, copies=source.template is not None and not (cutting.exact or cutting.boxes))
        make_folder(folder)
        self._folder, self._stem, self._files = folder, stem, dict[int, ExitStack]()
        stack.push(self._end_all)

    def _begin(self, event: Event, start: float) -> tuple[Path, Excerpt]:
        path, file = self._folder / clip_name(self._stem, event.number), ExitStack()
        excerpt = file.enter_context(growing_file(path, self._new_excerpt))
        excerpt.begin(Piece(start, start), self._source.rate)
        self._files[event.number] = file
        return path, excerpt

    def _end(self, number: int) -> None:
        del self._open[number]
        self._files.pop(number).close()

    def _end_all(self, *failure: object) -> None:
        rest = ExitStack()
        for file in self._files.values():
            rest.push(file)
        rest.__exit__(*failure)  # type: ignore[arg-type]


@dataclass
class SummaryFile:
    """Is made with the first event, whose size it keeps for all the inputs that follow."""

    path: Path
    stack: ExitStack
    joins_inputs: bool
    excerpt: Excerpt | None = None


class Summary(_Cutter):
    """One input's part of a video of all the clips. Where two would overlap, the second starts as the first ends."""

    def __init__(self, file: SummaryFile, source: Source, cutting: Cutting) -> None:
        super().__init__(source, cutting, copies=False)
        self._file, self._shown_until = file, -math.inf

    def _begin(self, event: Event, start: float) -> tuple[Path, Excerpt]:
        file = self._file
        for number in list(self._open):
            self._end(number)
        if file.excerpt is None:
            create = partial(self._new_excerpt, joins_inputs=file.joins_inputs)
            file.excerpt = file.stack.enter_context(growing_file(file.path, create))
        file.excerpt.begin(Piece(max(start, self._shown_until), start), self._source.rate)
        return file.path, file.excerpt

    def _end(self, number: int) -> None:
        path, excerpt = self._open.pop(number)
        self._shown_until = min(excerpt.piece.until, self._now + 2 * ROUNDING)
        with writing(path):
            excerpt.end_piece()
