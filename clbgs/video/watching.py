"""The analysis that gives events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from clbgs.subtractor import BackgroundSubtractor
from clbgs.support.arrays import Array
from clbgs.video.activity.finder import EventFinder
from clbgs.video.activity.spans import Event, Instant, Rules
from clbgs.video.drawing import draw_boxes
from clbgs.video.extra import av
from clbgs.video.regions import Region, watched_mask
from clbgs.video.sources.levels import ValueRange, to_8_bits
from clbgs.video.sources.pictures import quarter_turns
from clbgs.video.sources.source import Source, SourceFrame

_UNLIT = np.zeros(0, np.float32)  # a frame without objects needs no samples


@dataclass
class Moment:
    """What is known after a frame, or, with no frame, when the footage has ended for good or for now."""

    frame: SourceFrame | None
    ended: Sequence[Event]
    ongoing: Event | None = None  # its start is certain, and the rest is as it stands
    earliest_unknown: float = 0  # no event after the ongoing one starts before this
    boxes: Sequence[Sequence[int]] = ()  # of the objects that travel
    restarted: bool = False
    value_range: ValueRange | None = None

    def picture(self, *, boxed: bool) -> Array:
        assert self.frame is not None
        pixels = to_8_bits(self.frame.pixels, self.value_range)
        return draw_boxes(pixels.copy(), self.boxes) if boxed else pixels


@dataclass
class Watching:
    source: Source
    subtractor: BackgroundSubtractor
    rules: Rules
    roi: Region = None
    ignore: Region = None
    learning_rate: float | None = None
    outlasts_outages = True
    _finder: EventFinder | None = field(default=None, init=False)
    _mask: Array | None = field(default=None, init=False)  # fetched only for a region
    _age: int = field(default=0, init=False)  # the model's, since asking waits for the device
    _is_flushed: bool = field(default=True, init=False)

    def prepare(self, frame: SourceFrame) -> Array | av.VideoFrame:
        """The kernels read a decoder's YUV planes where they lie, but do not rotate them."""
        picture = frame.picture
        if isinstance(picture, np.ndarray) or quarter_turns(picture) or not picture.format.name.startswith("yuv"):
            return frame.pixels
        return picture

    def feed(self, frame: SourceFrame) -> Iterator[Moment]:
        if self._finder is None:
            watched = watched_mask(self.roi, self.ignore, frame.size)
            self._finder = EventFinder(frame.size, self.rules, watched)
            self._age = self.subtractor.getModelAge()
            self._mask = None if watched is None else np.empty(frame.size, np.uint8)
        finder, subtractor, objects, restarted = self._finder, self.subtractor, None, False
        if not frame.damaged:  # the model would learn the damage
            objects = subtractor.detect(
                self.prepare(frame), self.learning_rate, minArea=finder.smallest, fgmask=self._mask
            )
            age, self._age = self._age, subtractor.getModelAge()
            if age == 0 or self._age < age:
                objects, restarted = None, age > 0
                finder.forget_objects()
        light = to_8_bits(frame.brightness_samples(), subtractor.valueRange).astype(np.float32) if objects else _UNLIT
        instant = Instant(frame.time, frame.time + 1 / self.source.rate, frame.number, frame.file)
        ended, self._is_flushed = finder.feed(instant, objects, light, self._mask), False
        boxes = [(left, top, right - left, bottom - top) for left, top, right, bottom in finder.travelling_corners()]
        yield Moment(frame, ended, finder.ongoing, finder.earliest_unknown, boxes, restarted, subtractor.valueRange)

    def flush(self) -> Iterator[Moment]:
        if self._finder is not None and not self._is_flushed:
            self._is_flushed = True
            yield Moment(None, self._finder.flush())
