"""A job's outputs by name, and whether they may be written."""

import os
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from clbgs.errors import FileError
from clbgs.video.outputs.files import partial_name, writing
from clbgs.video.outputs.pictures import PICTURE_SUFFIXES
from clbgs.video.outputs.videos import FOR_VIEWING, LOSSLESS
from clbgs.video.sources.names import is_image

Identity = tuple[int, int]  # a file's device and inode

_SUFFIXES = {
    "masks": LOSSLESS.suffixes,
    "overlay": FOR_VIEWING.suffixes,
    "background": PICTURE_SUFFIXES,
    "summary": FOR_VIEWING.suffixes,
    "report": (".html", ".htm"),
}


@dataclass(frozen=True)
class Destinations:
    paths: Mapping[str, Path] = field(default_factory=dict)
    # Those that are folders, each with a regular expression for the names that it may write.
    folders: Mapping[str, str] = field(default_factory=dict)

    def inside(self, folder: Path) -> Destinations:
        return replace(self, paths={name: folder / path for name, path in self.paths.items()})

    def check_names(self) -> None:
        seen = set()
        for name, path in self.paths.items():
            if name in _SUFFIXES and name not in self.folders and path.suffix.lower() not in _SUFFIXES[name]:
                lossless = ", which are lossless, or in a slash, for a folder of PNGs" * (name == "masks")
                raise FileError(f"`{name}` must end in one of {', '.join(_SUFFIXES[name])}{lossless}; not {path.name}")
            if (place := os.path.realpath(path).casefold()) in seen:
                raise FileError(f"Two outputs are both named {path}")
            seen.add(place)

    def check_spare(self, taken: Set[Identity], *, resumed: Path | None) -> None:
        """Refuses to write over an input, under any of its names. A resumed model may be saved where it was."""
        for name, path in self.paths.items():
            model = None if name == "save_model" or resumed is None else identity(resumed)
            if name in self.folders:
                places = self._files_in(name) if name == "clips" else [path]
            else:
                places = [path, partial_name(path)] if path.name else [path]
            for place in places:
                if (found := identity(place)) and (found in taken or found == model):
                    raise FileError(f"Cannot write {place}: it is an input of this run, or the folder of one")

    def check_free(self, *, overwrite: bool) -> None:
        for name, path in self.paths.items():
            with writing(path):
                if not path.exists():
                    continue
                is_folder = name in self.folders
                if not (path.is_dir() if is_folder else path.is_file()):
                    raise FileError(f"Cannot write {path}: it is not a {'folder' if is_folder else 'regular file'}")
                if not overwrite and (older := self._files_in(name) if is_folder else [path]):
                    shown = path if name != "clips" else older[0]
                    raise FileError(f"{shown} already exists. Pass `overwrite` to replace it.")

    def _files_in(self, name: str) -> list[Path]:
        folder = self.paths[name]
        with writing(folder):
            found = list(folder.iterdir()) if folder.is_dir() else []
        return sorted(path for path in found if re.fullmatch(self.folders[name], path.name, re.DOTALL))


def places_of(inputs: Collection[Path]) -> set[Identity]:
    """What no output may be: the inputs, and the folders in which a mask could take an image's name."""
    images = [path for file in inputs if is_image(file) for path in (file, Path(os.path.realpath(file)))]
    return set(filter(None, map(identity, {*inputs, *(path.parent for path in images)})))


def identity(path: Path) -> Identity | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
