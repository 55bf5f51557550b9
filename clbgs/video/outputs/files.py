"""Puts files in place so that a fault loses neither the old output nor the work done so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Protocol

from clbgs.errors import FileError, error
from clbgs.support.atomic import replacing
from clbgs.video.extra import av


class Closable(Protocol):
    def close(self) -> None: ...


_WRITE_FAILURES = (OSError, av.FFmpegError) if av is not None else (OSError,)


class WriteError(FileError):
    """Unlike an input that cannot be read, it stops the inputs that follow."""


def partial_name(path: Path) -> Path:
    """Where a run that fails puts its work, if an earlier output is in the way."""
    return path.with_name(f"{path.stem}.partial{path.suffix}")


def place_after_fault(path: Path) -> Path:
    return partial_name(path) if path.exists() else path


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turns a failed write into an error that names the file and the cause."""
    try:
        yield
    except MemoryError:
        raise
    except _WRITE_FAILURES as failure:
        raise WriteError(f"Cannot write {path}: {failure.strerror or failure}") from None


def make_folder(path: Path) -> None:
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def growing_file[W: Closable](path: Path, open_writer: Callable[[Path], W]) -> Iterator[W]:
    """A file that is written bit by bit. Each write belongs inside `writing(path)`."""
    make_folder(path.parent)
    with replacing(path) as new_file:
        with writing(path):
            writer = open_writer(new_file)
        try:
            yield writer
            with writing(path):
                writer.close()
        except BaseException:
            with suppress(*_WRITE_FAILURES):  # the first fault is the one to report
                writer.close()
            if new_file.stat().st_size:
                new_file.replace(place_after_fault(path))
            raise


@contextmanager
def final_file(path: Path, save: Callable[[Path], None]) -> Iterator[None]:
    """A file that is saved when the run ends, however it ends."""
    make_folder(path.parent)
    with writing(path):  # a folder that cannot be written should not come to light hours later
        TemporaryFile(dir=path.parent).close()
    try:
        yield
    except BaseException:
        with suppress(error):
            save(place_after_fault(path))
        raise
    save(path)
