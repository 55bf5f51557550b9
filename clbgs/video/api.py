"""`frames` and `events`."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Self

from clbgs.algorithms import createBackgroundSubtractor
from clbgs.errors import ParameterError
from clbgs.subtractor import BackgroundSubtractor
from clbgs.support.arrays import Array
from clbgs.video.activity.spans import Event, Rules
from clbgs.video.bounds import checked
from clbgs.video.pipeline import Pipeline
from clbgs.video.regions import Region, shapes_of
from clbgs.video.selection import Selection
from clbgs.video.sources.inputs import find_sources
from clbgs.video.sources.joined import joined
from clbgs.video.sources.source import Source
from clbgs.video.watching import Watching

Name = str | os.PathLike[str]
Input = int | Name | Sequence[Name]


class Frame(NamedTuple):
    image: Array  # upright BGR, at the footage's own depth
    index: int  # type: ignore[assignment]
    time: float  # seconds from the first frame
    damaged: bool  # part of it, or of a frame that it builds on, was lost


class Reading[T](Iterator[T]):
    """An iterator that holds a file or connection open until it ends, is closed, or its `with` block is left."""

    def __init__(self, items: Generator[T]) -> None:
        self._items = items

    def __next__(self) -> T:
        return next(self._items)

    def close(self) -> None:
        self._items.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def frames(source: Input, *, start: float = 0, end: float | None = None, fps: float | None = None) -> Reading[Frame]:
    """The frames of a video, images, a camera or a stream, from `start` up to but not including `end`, in seconds.

    A list of files is one recording. `fps` replaces the footage's own times. Damage raises FileError after every
    frame that can be read, and so does a stream that breaks off.
    """
    selection, opened = Selection(start=start, end=end), _source(source, fps)

    def read() -> Generator[Frame]:
        with closing(selection.read(opened)) as selected:
            yield from (Frame(frame.pixels, frame.number, frame.time, frame.damaged) for frame in selected)
        opened.raise_damage()

    return Reading(read())


def events(
    source: Input,
    subtractor: BackgroundSubtractor | None = None,
    *,
    start: float = 0,
    end: float | None = None,
    fps: float | None = None,
    roi: Region = None,
    ignore: Region = None,
    minDuration: float = Rules.minDuration,
    mergeGap: float = Rules.mergeGap,
    minArea: float = Rules.minArea,
    maxArea: float = Rules.maxArea,
) -> Reading[Event]:
    """The times in which something travels, each given as it ends. `source`, `start`, `end` and `fps` are `frames`'s.

    An object counts if it has `minArea` to `maxArea` of the whole picture, and is inside `roi` and outside `ignore`.
    Each of those is (x, y, width, height), a polygon's points, a mask, or a list of them. Movement must last
    `minDuration` seconds, and what is less than `mergeGap` apart is one event. A live source is reconnected.
    """
    selection, rules = Selection(start=start, end=end), Rules(minDuration, mergeGap, minArea, maxArea)
    roi, ignore = shapes_of(roi, "roi"), shapes_of(ignore, "ignore")
    if subtractor is not None and not isinstance(subtractor, BackgroundSubtractor):
        raise ParameterError(f"`subtractor` must be one of clbgs's, not {type(subtractor).__name__}")
    opened = _source(source, fps)
    watching = Watching(opened, createBackgroundSubtractor() if subtractor is None else subtractor, rules, roi, ignore)

    def find() -> Generator[Event]:
        with closing(Pipeline(opened, selection, watching).results()) as moments:
            yield from (event for moment in moments for event in moment.ended)

    return Reading(find())


def _source(given: Input, fps: float | None) -> Source:
    names: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not names or not all(isinstance(name, str | int | os.PathLike) for name in names):
        raise ParameterError("`source` must be a file's or stream's name, a camera's index, or a list of files")
    texts = [str(name) if isinstance(name, int) else os.fsdecode(name) for name in names]
    sources = find_sources(texts, None if fps is None else checked("fps", fps, 0.001, 1e6))
    for source in sources:
        source.check_exists()
    return joined(sources)
