"""Consecutive files, read as one recording."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from clbgs.errors import FileError
from clbgs.video.sources.source import Source, SourceFrame


class Joined(Source):
    """A part that cannot be read is damage, and the rest goes on."""

    def __init__(self, parts: Sequence[Source]) -> None:
        for part in parts:
            if part.path is None:
                raise FileError(f"Only files can be joined, and {part.label} is live")
        self._parts, self.path = parts, parts[0].path
        self.label = f"{parts[0].label} and {len(parts) - 1} more"

    def frames(self, first: int = 0) -> Generator[SourceFrame]:
        number, end = 0, 0.0
        for part in self._parts:
            part.keeps_tracks, start = self.keeps_tracks, end
            try:
                with closing(part.frames()) as frames:
                    for frame in frames:
                        if number == 0:  # no `template`: the parts' encoders may differ
                            self.rate, self.pixel_shape = part.rate, part.pixel_shape
                            self.value_range, self.has_sound = part.value_range, part.has_sound
                        frame.number, frame.time = number, start + frame.time
                        frame.sound = [(start + time, sound) for time, sound in frame.sound]
                        number, end, self.damage = number + 1, frame.time + 1 / part.rate, self.damage or part.damage
                        if frame.number >= first:
                            yield frame
                part.raise_damage()
            except FileError as failure:
                self.note_damage(failure)

    def files(self) -> list[Path]:
        return [file for part in self._parts for file in part.files()]

    def remarks(self) -> list[str]:
        return [remark for part in self._parts for remark in part.remarks()]


def joined(parts: Sequence[Source]) -> Source:
    return parts[0] if len(parts) == 1 else Joined(parts)
