"""The frames in a TIFF file."""

import logging
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
lazy import tifffile

from clbgs.errors import FileError
from clbgs.support.arrays import Array
from clbgs.video.extra import require_video
from clbgs.video.sources.image_files import decode_image, map_file, to_bgr

TIFF_SUFFIXES = (".tif", ".tiff")

_SECONDS = {"h": 3600, "hr": 3600, "hour": 3600, "min": 60, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6}
_AXES = {"T": "time points", "Z": "slices", "C": "channels"}
_MOST_CHANNELS = 8  # ImageJ files that say nothing of their axes call any number of pages channels

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # each fault gets one line, which is ours


class Tiff:
    """Each page is a frame. In ImageJ's and OME's files, up to three channels are its red, green and blue."""

    def __init__(self, path: Path, file: tifffile.TiffFile) -> None:
        self._path, self._file, self._first = path, file, file.pages.first
        self.is_whole = self._chain_ends()
        stated = (file.imagej_metadata or {}).get("images", 0)
        # Above 4 GB, ImageJ writes one directory, and then all the pixels.
        self._is_one_block = len(file.pages) == 1 < stated and self._first.is_contiguous
        room = 1 + file.filehandle.size // max(1, self._first.nbytes)  # one more, so that a cut is met
        self._pages = self._arrange(min(stated, room) if self._is_one_block else len(file.pages))

    def __len__(self) -> int:
        return len(self._pages)

    @property
    def interval(self) -> float | None:
        """The seconds between frames, if the file states them."""
        imagej, ome = self._file.imagej_metadata or {}, self._file.ome_metadata or ""
        stated = dict(re.findall(r'\bTimeIncrement(Unit|)="([^"]*)"', ome))
        step, unit = imagej.get("finterval", stated.get("", 0)), imagej.get("tunit", stated.get("Unit", "s"))
        return float(step) * _SECONDS.get(unit, 1) if float(step) > 0 else None

    def frame(self, index: int) -> Array:
        with _explaining(self._path, f"page {self._pages[index, 0]} is cut short or damaged"):
            channels = [self._read_page(int(page)) for page in self._pages[index]]
        if len(channels) == 1:
            return channels[0]
        planes = [channel[..., 0] for channel in channels]
        return np.dstack([*[np.zeros_like(planes[0])] * (3 - len(planes)), *planes[::-1]])

    def _chain_ends(self) -> bool:
        """tifffile stops in silence at a link that leads out of the file."""
        handle, length = self._file.filehandle, self._file.tiff.offsetsize
        len(self._file.pages)
        handle.seek(self._file.pages.next_page_offset or 0)
        return handle.read(length) == bytes(length)

    def _arrange(self, count: int) -> Array:
        """The pages' numbers, as frames x channels."""
        pages = np.arange(count)
        if count > 1 and (self._file.is_imagej or self._file.is_ome):
            series = self._file.series[0]
            sizes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
            if math.prod(sizes.values()) == count and (len(sizes) > 1 or 0 < sizes.get("C", 0) <= _MOST_CHANNELS):
                channels = sizes.get("C", 1)
                if channels > 3 or len(sizes.keys() - {"C"}) > 1:
                    held = " of ".join(f"{size} {_AXES.get(axis, 'pages')}" for axis, size in sizes.items())
                    raise FileError(f"Cannot read {self._path}: it holds {held}. Save one series, of up to 3 channels")
                by_axis = pages.reshape(list(sizes.values()))
                return np.moveaxis(by_axis, list(sizes).index("C"), -1).reshape(-1, channels)
        elif count > 1 and not self._first.is_reduced:
            pages = pages[[not page.aspage().is_reduced for page in self._file.pages]]  # thumbnails
        return pages[:, None]

    def _read_page(self, number: int) -> Array:
        if self._is_one_block:
            page, kind = self._first, np.dtype(self._file.byteorder + np.dtype(self._first.dtype).char)
            handle = self._file.filehandle
            handle.seek(page.dataoffsets[0] + number * page.nbytes)
            return _to_bgr(np.frombuffer(handle.read(page.nbytes), kind).reshape(page.shape), page.axes)
        page = self._file.pages[number].aspage()
        # OpenCV has the codecs, palettes and orientations. But it scrambles deep planes, and cannot reach past 2 GB.
        is_plain = page.photometric in (1, 2) and page.bitspersample >= 8 and page.tags.valueof("Orientation", 1) == 1
        if (
            is_plain
            and page.compression in tifffile.TIFF.DECOMPRESSORS
            and page.predictor in tifffile.TIFF.UNPREDICTORS
        ):
            return _to_bgr(page.asarray(), page.axes)
        if page.axes.startswith("S") and page.bitspersample > 8:
            raise FileError(f"Cannot read {self._path}: its compressed colour planes need pip install imagecodecs")
        # OpenCV reads the page that the header points to, so a private copy of the header is pointed at this one.
        data, form = map_file(self._path), self._file.tiff
        struct.pack_into(form.offsetformat, data.data, form.offsetsize, page.offset)
        return decode_image(data, self._path)


@contextmanager
def open_tiff(path: Path) -> Iterator[Tiff]:
    require_video(f"Reading {path.name}", "tifffile")
    with _explaining(path, "it is cut short, damaged or not a TIFF"):
        file = tifffile.TiffFile(path)
    with file:
        with _explaining(path, "it is cut short, damaged or not a TIFF"):
            tiff = Tiff(path, file)
        yield tiff


@contextmanager
def _explaining(path: Path, cause: str) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise FileError(f"Cannot read {path}: {failure.strerror}") from None
    except tifffile.TiffFileError, ValueError, LookupError, RuntimeError, struct.error, zlib.error:
        raise FileError(f"Cannot read {path}: {cause}") from None


def _to_bgr(stored: Array, axes: str) -> Array:
    pixels = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    if "S" in axes:
        pixels = np.moveaxis(pixels, axes.index("S"), -1)
        pixels = pixels[..., 2::-1] if pixels.shape[-1] >= 3 else pixels[..., 0]
    return to_bgr(pixels)
