"""What files' names say: their kind, their series and their order."""

import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

from clbgs.video.sources.image_files import IMAGE_SUFFIXES

VIDEO_SUFFIX = (
    r"\.(?:avi|mkv|mp4|m4v|mov|mpe?g|webm|wmv|flv|m?ts|m2ts|ogv|y4m|mjpe?g|h?26[45]|hevc|gif|3gp|asf|nut|mxf"
    r"|dav|vob|mod|tod|m2[tv]|dv|3g2|f4v|ivf|qt)"
)
_DECIMAL = r"(?<![\d.])\d+\.\d+(?![\d.])"  # not part of 2024.01.05


def is_image(path: Path) -> bool:
    # Hidden files include the ._frame1.png that macOS leaves on other disks.
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def is_video(path: Path) -> bool:
    return re.fullmatch(VIDEO_SUFFIX, path.suffix.lower()) is not None and not path.name.startswith(".")


def series_of(path: Path) -> str:
    return re.sub(r"\d+(\.\d+)?", "0", path.stem.casefold())


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """frame2 comes before frame10, and 1.125 before 1.25. But among names like 1.10, a counter follows the point."""
    names = {path: str(path.with_suffix("")).casefold() for path in paths}
    fractions = (number.partition(".")[2] for path in names for number in re.findall(_DECIMAL, path.stem))
    has_counters = any(len(fraction) > 1 and fraction.endswith("0") for fraction in fractions)
    number = re.compile(r"(\d+)" if has_counters else rf"({_DECIMAL}|\d+)")

    def key(path: Path) -> list[str | Decimal]:
        return [Decimal(part) if index % 2 else part for index, part in enumerate(number.split(names[path]))]

    return sorted(names, key=key)
