"""Folders and lists of images. A TIFF gives all its frames."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from clbgs.errors import FileError
from clbgs.support.arrays import Array
from clbgs.video.sources.image_files import is_animated, read_image
from clbgs.video.sources.names import in_natural_order, is_image, is_video, series_of
from clbgs.video.sources.source import DEFAULT_RATE, Source, SourceFrame
from clbgs.video.sources.tiffs import TIFF_SUFFIXES, open_tiff

# More images than both of these, named unlike the rest, are frames and not strays.
_MOST_STRAYS, _SHARE_OF_STRAYS = 3, 0.02


class Images(Source):
    """The given files, or else the images in the folder named `label`."""

    path: Path

    def __init__(self, label: str, rate: float | None, chosen: Sequence[Path] = ()) -> None:
        self.label, self.rate, self._forced_rate = label, rate or DEFAULT_RATE, rate
        self._chosen = [path.absolute() for path in chosen]
        self.path = Path(os.path.commonpath(self._chosen)) if chosen else Path(label).absolute()
        self._animation: Path | None = None

    @cached_property
    def _entries(self) -> list[Path]:
        try:
            return self._chosen or [path for path in self.path.iterdir() if not path.is_dir()]
        except OSError as failure:
            raise self.unreadable(str(failure.strerror)) from None

    def files(self) -> list[Path]:
        return list(filter(is_image, self._entries))

    @cached_property
    def _sequence(self) -> list[Path]:
        """A folder's main series of names, without the odd ROI.bmp or "frame1 - Copy.png"."""
        found = self.files()
        if not found:
            raise self.unreadable("the folder holds no images. For its videos, give a pattern such as FOLDER/*.mp4")
        series, size = Counter(map(series_of, found)).most_common(1)[0]
        if not self._chosen and size > 1:
            if len(found) - size > min(size - 1, max(_MOST_STRAYS, _SHARE_OF_STRAYS * len(found))):
                raise self.unreadable(
                    "it holds several series of images. Give a pattern, as in 'in*.png' for one series, "
                    f"or '*{found[0].suffix}' for all in the order of their names"
                )
            found = [path for path in found if series_of(path) == series]
        stem, uses = Counter(path.with_suffix("") for path in found).most_common(1)[0]
        if uses > 1:
            raise self.unreadable(f"{uses} images are named {stem.name}. Choose one kind with a pattern, as in '*.png'")
        return in_natural_order(found)

    def remarks(self) -> list[str]:
        remarks = []
        if strays := sorted(set(self.files()) - set(self._sequence)):
            unlike = f"named unlike the rest, such as {strays[0].name}"
            remarks.append(f"Left out {len(strays)} of the images in {self.label}, {unlike}.")
        if videos := sorted(filter(is_video, self._entries)):
            remarks.append(f"Left out the videos in {self.label}. For those, give a pattern: *{videos[0].suffix}")
        if self._animation is not None:
            remarks.append(f"Read only the first frame of animations such as {self._animation.name}.")
        return remarks

    def frames(self, first: int = 0) -> Generator[SourceFrame]:
        self.length = len(self._sequence)
        for number, (path, is_alone, read) in enumerate(self._readers()):
            if number < first:
                continue
            try:
                pixels = read()
            except FileError as failure:
                self.note_damage(failure)
            else:
                yield SourceFrame(number, number / self.rate, pixels, path.name, path if is_alone else None)

    def _readers(self) -> Iterator[tuple[Path, bool, Callable[[], Array]]]:
        """For each frame: its file, whether it has that to itself, and how to read it."""
        for index, path in enumerate(self._sequence):
            if path.suffix.lower() not in TIFF_SUFFIXES:
                self._animation = self._animation or (path if is_animated(path) else None)
                yield path, True, partial(read_image, path)
                continue
            try:
                with open_tiff(path) as tiff:
                    if index == 0:
                        self.length = len(tiff) * len(self._sequence)
                        self.rate = self._forced_rate or 1 / (tiff.interval or 1 / DEFAULT_RATE)
                    is_alone = len(tiff) == 1 < len(self._sequence)
                    yield from ((path, is_alone, partial(tiff.frame, page)) for page in range(len(tiff)))
                    if not tiff.is_whole:
                        self.note_damage(FileError(f"Cannot read {path}: it is cut short or damaged"))
            except FileError as failure:
                yield path, True, partial(_raise, failure)


def _raise(failure: FileError) -> Array:
    raise failure
