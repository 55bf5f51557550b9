"""What every kind of footage provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from clbgs.errors import FileError
from clbgs.support.arrays import Array
from clbgs.video.extra import av
from clbgs.video.sources.levels import ValueRange
from clbgs.video.sources.pictures import gives_8_bits, luma_plane, to_pixels, upright_size

DEFAULT_RATE = 25.0


@dataclass
class StoredPicture:
    """A picture as the file holds it, for clips that are copied."""

    packet: av.Packet[av.VideoStream]
    time: float | None = None  # known once it has been decoded, which may be after pictures that are stored later
    is_near_damage: bool = False


@dataclass
class SourceFrame:
    number: int  # from 0
    time: float  # seconds since frame 0
    picture: Array | av.VideoFrame
    file: str  # the name of what holds it
    image: Path | None = None  # the file that holds this frame alone
    damaged: bool = False
    # Only from a source that `keeps_tracks`: what must be decoded to get from the last frame to this one, and the
    # sound that was stored in between, with its own times.
    stored: Sequence[StoredPicture] = ()
    sound: Sequence[tuple[float, av.AudioFrame]] = ()

    @cached_property
    def pixels(self) -> Array:
        """Upright, and always BGR, so that grey footage gives what cv2's readers would."""
        return self.picture if isinstance(self.picture, np.ndarray) else to_pixels(self.picture)

    @property
    def size(self) -> tuple[int, ...]:
        """Of `pixels`, without making them."""
        return self.picture.shape[:2] if isinstance(self.picture, np.ndarray) else upright_size(self.picture)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """Of `pixels`, without making 8-bit ones."""
        is_plain = not isinstance(self.picture, np.ndarray) and gives_8_bits(self.picture)
        return np.dtype(np.uint8) if is_plain else self.pixels.dtype

    @property
    def scored_number(self) -> int:
        """ChangeDetection.net numbers an image by its name."""
        numbers = re.findall(r"\d+", self.image.stem) if self.image else []
        return int(numbers[-1]) if numbers else self.number

    def brightness_samples(self) -> Array:
        """Some 12 by 12, spread over the picture. They need no `pixels` where FFmpeg has a plane of luma."""
        luma = None if isinstance(self.picture, np.ndarray) else luma_plane(self.picture)
        plane = self.pixels[..., 1] if luma is None else luma
        rows, columns = (max(1, length // 12) for length in plane.shape)
        return plane[rows // 2 :: rows, columns // 2 :: columns].ravel()

    def inherit(self, skipped: SourceFrame | None) -> None:
        """Takes over the tracks of the frame before, which is left out though this one may build on it."""
        if skipped is not None:
            self.stored, self.sound = [*skipped.stored, *self.stored], [*skipped.sound, *self.sound]


class Source(ABC):
    """Opens nothing until it is read, so it can be sent to another process."""

    label: str  # safe to print
    path: Path | None = None  # None for a camera or stream
    keeps_tracks = False
    # Known once a frame has been read.
    rate: float = DEFAULT_RATE
    length: int | None = None
    pixel_shape = Fraction(1)  # width over height
    value_range: ValueRange | None = None  # if the footage states that it has 9 to 15 bits
    template: av.VideoStream | None = None  # the stream to make in an MP4, if `stored` can be copied there
    has_sound = False
    is_live = False  # it has no end, and may be read again when it breaks off
    started: datetime | None = None  # when a live source's frame 0 came
    # Known as reading goes on.
    damage: str | None = None  # the first, up to the last frame given
    outage: str | None = None  # why a live source is away
    dropped = 0  # frames of a live source that were too late

    @abstractmethod
    def frames(self, first: int = 0) -> Generator[SourceFrame]:
        """The frames from number `first` on. It goes on past damage, and notes it for `raise_damage`."""

    def check_exists(self) -> None:
        try:
            if self.path is not None:
                self.path.stat()
        except OSError as failure:
            raise self.unreadable(str(failure.strerror)) from None

    def raise_damage(self) -> None:
        if self.damage is not None:
            raise FileError(self.damage)

    def note_damage(self, failure: FileError) -> None:
        self.damage = self.damage or str(failure)

    @property
    def name(self) -> str:
        return self.label if self.path is None else self.path.name

    def files(self) -> list[Path]:
        return [] if self.path is None else [self.path]

    def remarks(self) -> list[str]:
        """What the user should know about how the input was understood."""
        return [f"Dropped {self.dropped} frames of {self.label} that could not be used in time."] * bool(self.dropped)

    def unreadable(self, cause: str) -> FileError:
        return FileError(f"Cannot read {self.label}: {cause}")
