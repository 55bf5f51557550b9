"""Reads labelled sequences in ChangeDetection.net's layout."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from clbgs.errors import FileError, require_cv2
from clbgs.support.arrays import Array
from clbgs.video.sources.image_files import IMAGE_SUFFIXES, read_image
from clbgs.video.sources.names import VIDEO_SUFFIX
from clbgs.video.sources.videos import VideoFile

SHADOW, OUTSIDE, UNKNOWN, FOREGROUND = 50, 85, 170, 255

_IMAGE = f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})"
_VIDEO = f"input{VIDEO_SUFFIX}"
_DEEPEST = 3  # dataset2014/dataset/category/sequence
_LAYOUT = (
    "A sequence is a folder with input/in000001.jpg... or input.mkv, groundtruth/gt000001.png... and temporalROI.txt."
)

Footage = Iterable[tuple[Array, Array | None]]
"""Each frame in order, with its labels if it is scored."""


@dataclass(frozen=True)
class LabelledSequence:
    folder: Path
    source: Path | dict[int, Path]  # a video, whose first frame is number 0, or numbered pictures
    labels: dict[int, Path]  # of the scored frames
    roi: Path | None

    @classmethod
    def open(cls, folder: Path) -> LabelledSequence:
        """Checks all that can be checked without decoding."""
        first, last = read_span(_required(folder, r"temporalROI\.txt", "temporalROI.txt"))
        truth = _required(folder, "groundtruth", "groundtruth folder")
        labels = {number: path for number, path in _numbered(truth, "gt").items() if first <= number <= last}
        if not labels:
            raise FileError(f"{truth} has no gtNNNNNN.png for frames {first} to {last}, which temporalROI.txt scores")
        source = _required(folder, f"input|{_VIDEO}", "input folder or video")
        roi = next(iter(_entries(folder, r"ROI\.bmp")), None)
        return cls(folder, _list_frames(source, labels) if source.is_dir() else source, labels, roi)

    @property
    def category(self) -> str:
        return self.folder.parent.name

    def footage(self, *, grey: bool = False, scale: int = 1) -> Footage:
        """8-bit frames up to the last scored one, made grey or `scale` times as wide and high on request."""
        cv2, last = require_cv2("Reading a sequence"), max(self.labels)
        roi = None if self.roi is None else _read_8_bits(self.roi, grey=True)
        size = None
        for number, frame in self._frames():
            size = size or frame.shape[:2]
            _check_size(frame, size, f"Frame {number} of {self.folder}")
            labels = self._read_labels(number, size, roi) if number in self.labels else None
            if grey:
                frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
            if scale > 1:
                frame = cv2.resize(frame, None, fx=scale, fy=scale)
                labels = None if labels is None else labels.repeat(scale, axis=0).repeat(scale, axis=1)
            yield frame, labels
            if number == last:
                return

    def _frames(self) -> Iterator[tuple[int, Array]]:
        if isinstance(self.source, dict):
            yield from ((number, _read_8_bits(path)) for number, path in self.source.items())
            return
        video, count = VideoFile(str(self.source), None), 0
        for count, frame in enumerate(video.frames(), 1):
            video.raise_damage()  # after a lost frame, each would meet another's labels
            if frame.dtype != np.uint8:
                raise FileError(f"{self.source} holds {frame.dtype} values, and a sequence's pictures must have 8 bits")
            yield count - 1, frame.pixels
        video.raise_damage()
        raise FileError(
            f"Only {count} frames of {self.source} can be read, but frame {max(self.labels)} is labelled. "
            "A video's first frame is number 0."
        )

    def _read_labels(self, number: int, size: tuple[int, ...], roi: Array | None) -> Array:
        path = self.labels[number]
        labels = _read_8_bits(path, grey=True)
        _check_size(labels, size, str(path))
        if labels.max() not in (0, SHADOW, OUTSIDE, UNKNOWN, FOREGROUND):
            raise FileError(
                f"{path} has the label {labels.max()}. Labels are 0 for background, {SHADOW} for shadow, "
                f"{OUTSIDE} and {UNKNOWN} for pixels to ignore, and {FOREGROUND} for foreground."
            )
        if roi is not None:
            roi = roi[: size[0], : size[1]]  # not every ROI.bmp of ChangeDetection.net has its frames' size
            _check_size(roi, size, str(self.roi))
            labels[roi == 0] = OUTSIDE
        return labels


def find_sequences(folders: Iterable[Path]) -> dict[str, LabelledSequence]:
    """The sequences in or under these folders, by name: "category/name" if they lie in several categories."""
    found: list[Path] = []
    for folder in folders:
        below = list(_sequence_folders(folder.resolve(), _DEEPEST))
        if not below:
            raise FileError(f"There is no sequence in {folder}. {_LAYOUT}")
        found += below
    sequences = [LabelledSequence.open(folder) for folder in dict.fromkeys(found)]
    has_categories = len({sequence.category for sequence in sequences}) > 1
    named: dict[str, LabelledSequence] = {}
    for sequence in sequences:
        name = f"{sequence.category}/{sequence.folder.name}" if has_categories else sequence.folder.name
        if named.setdefault(name, sequence) is not sequence:
            raise FileError(f"Two sequences would be named {name}: {named[name].folder} and {sequence.folder}")
    return named


def _sequence_folders(folder: Path, depth: int) -> Iterator[Path]:
    if _entries(folder, rf"groundtruth|temporalROI\.txt|input|{_VIDEO}"):
        yield folder
    elif depth > 0:
        for child in filter(Path.is_dir, _entries(folder, r"(?!\.|__MACOSX).*")):
            yield from _sequence_folders(child, depth - 1)


def _entries(folder: Path, pattern: str) -> list[Path]:
    """Those whose name matches, in any letter case."""
    try:
        matches = [entry for entry in folder.iterdir() if re.fullmatch(pattern, entry.name, re.IGNORECASE)]
    except OSError as failure:
        raise FileError(f"Cannot list {folder}: {failure.strerror}") from failure
    return sorted(matches, key=lambda entry: entry.name.casefold())


def _required(folder: Path, pattern: str, what: str) -> Path:
    matches = _entries(folder, pattern)
    if not matches:
        raise FileError(f"{folder} has no {what}. {_LAYOUT}")
    if len(matches) > 1:
        raise FileError(f"{folder} has both {matches[0].name} and {matches[1].name}. Keep one.")
    return matches[0]


def _numbered(folder: Path, prefix: str) -> dict[int, Path]:
    numbered: dict[int, Path] = {}
    for path in _entries(folder, rf"{prefix}\d+{_IMAGE}"):
        other = numbered.setdefault(int(path.stem[len(prefix) :]), path)
        if other != path:
            raise FileError(f"{folder} has both {other.name} and {path.name}. Keep one.")
    return dict(sorted(numbered.items()))


def _list_frames(folder: Path, labels: dict[int, Path]) -> dict[int, Path]:
    frames = _numbered(folder, "in")
    for before, after in pairwise(frames):
        if after > before + 1 and before < max(labels):
            raise FileError(f"{folder} lacks frame {before + 1}: {frames[after].name} follows {frames[before].name}")
    if missing := labels.keys() - frames.keys():
        raise FileError(f"{folder} has no frame such as in{min(missing):06}.jpg for {labels[min(missing)].name}")
    return frames


def read_span(path: Path) -> tuple[int, int]:
    """The first and last scored frame in a temporalROI.txt."""
    try:
        content = path.read_bytes()
    except OSError as failure:
        raise FileError(f"Cannot read {path}: {failure.strerror}") from failure
    text = content.decode(json.detect_encoding(content), errors="replace")
    span = re.fullmatch(r"\s*(\d{1,18})\s+(\d{1,18})\s*", text)
    if span is None or int(span[1]) > int(span[2]):
        raise FileError(f"{path} must give the first and last scored frame, such as '470 1700', not {text[:40]!r}")
    return int(span[1]), int(span[2])


def _read_8_bits(path: Path, *, grey: bool = False) -> Array:
    image = read_image(path, grey=grey)
    if image.dtype != np.uint8:
        raise FileError(f"{path} holds {image.dtype} values, and a sequence's pictures must have 8 bits")
    return image


def _check_size(image: Array, size: tuple[int, ...], what: str) -> None:
    if image.shape[:2] != size:
        raise FileError(f"{what} is {image.shape[1]}x{image.shape[0]}, but the first frame is {size[1]}x{size[0]}")
