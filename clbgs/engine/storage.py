"""Model files: an uncompressed ZIP of one JSON header and raw little-endian planes. See docs/api.md."""

import json
import math
import zipfile
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any

import numpy as np

from clbgs.declarations.algorithm import MATURE, Algorithm, Snapshot
from clbgs.declarations.design import Hardware
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layouts import can_hold
from clbgs.declarations.planes import State, Table
from clbgs.errors import FileError, error
from clbgs.support.arrays import Array

FORMAT_VERSION = 2  # of the container. Each algorithm has a version of its own

_HEADER = "clbgs-model.json"
_LARGEST_HEADER = 64 * 1024
_LARGEST_COUNTER = 2**62
_SIGNS_OF_DAMAGE = (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, OverflowError, RuntimeError)

Resolver = Callable[[str, Mapping[str, Any]], tuple[type[Algorithm], dict[str, Any]]]
"""From a header's algorithm and parameters, gives that algorithm and all its parameters, checked."""


def write_snapshot(snapshot: Snapshot, kind: type[Algorithm], file: IO[bytes]) -> None:
    frames = snapshot.format
    constants = kind(snapshot.parameters, frames).design(Hardware()).constants if frames else []
    header = {
        "version": FORMAT_VERSION,
        "algorithm": snapshot.algorithm,
        "algorithmVersion": kind.version(),
        "parameters": snapshot.parameters,
        "roi": None if snapshot.roi is None else snapshot.roi.shape,
        "frames": None if frames is None else [*frames.size, frames.channels, frames.dtype.name],
        "counters": snapshot.counters,
        "age": snapshot.age,
        "levelsChecked": snapshot.levels_checked,
        "selfDescribed": snapshot.self_described,
        "planes": {name: [values.dtype.name, *values.shape] for name, values in snapshot.planes.items()},
        "constants": {constant.name: constant.digest for constant in constants},
    }
    arrays = snapshot.planes if snapshot.roi is None else {**snapshot.planes, "roi": snapshot.roi}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, values in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                member.write(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data.cast("B"))


def read_snapshot(file: IO[bytes], name: str, resolve: Resolver) -> Snapshot:
    """The model in its algorithm's current version. Only the planes that the header's claims imply are read."""
    try:
        file_size = file.seek(0, 2)
        with zipfile.ZipFile(file) as archive:
            if any(m.compress_type != zipfile.ZIP_STORED or m.file_size > file_size for m in archive.infolist()):
                raise ValueError("its members are compressed, or larger than the file")
            return _read_model(archive, _read_header(archive), resolve)
    except error as failure:
        raise FileError(f"Cannot load {name}: {failure}") from None
    except _SIGNS_OF_DAMAGE as failure:
        raise FileError(f"{name} is not a clbgs model file, or is truncated or damaged: {failure}") from None


def _read_header(archive: zipfile.ZipFile) -> Mapping[str, Any]:
    if archive.getinfo(_HEADER).file_size > _LARGEST_HEADER:
        raise ValueError("its header is too large")
    header = dict(json.loads(archive.read(_HEADER)))
    _check_version("format", header["version"], FORMAT_VERSION)
    if header["version"] == 1:
        counted = dict(header["counters"]).get("frames", 0)
        header |= {"algorithmVersion": 1, "age": counted - MATURE + 1 if counted >= MATURE else counted}
    return header


def _check_version(of: str, found: int, known: int) -> None:
    if found > known:
        raise FileError(f"it has {of} version {found}, from a newer clbgs; this one reads up to {known}")
    if found < 1:
        raise ValueError(f"it has {of} version {found}")


def _read_model(archive: zipfile.ZipFile, header: Mapping[str, Any], resolve: Resolver) -> Snapshot:
    kind, parameters = resolve(header["algorithm"], dict(header["parameters"]))
    _check_version(kind.NAME, header["algorithmVersion"], kind.version())
    snapshot = Snapshot(kind.NAME, parameters, counters=dict(header["counters"]), age=int(header["age"]))
    snapshot.levels_checked, snapshot.self_described = bool(header["levelsChecked"]), bool(header.get("selfDescribed"))
    if not all(0 <= count < _LARGEST_COUNTER for count in (*snapshot.counters.values(), snapshot.age)):
        raise ValueError("a counter is out of range")
    if header["roi"] is not None:
        height, width = map(int, header["roi"])
        size = FrameFormat(height, width, 1, np.dtype(np.uint8)).size
        snapshot.roi = _read_plane(archive, Table("roi", np.uint8, size))
    if header["frames"] is None:
        return snapshot
    height, width, channels, dtype = header["frames"]
    snapshot.format = FrameFormat(int(height), int(width), int(channels), np.dtype(str(dtype)))
    if not snapshot.self_described and not can_hold(parameters["pixelFormat"], snapshot.format):
        raise ValueError("its frames cannot be of its pixelFormat")
    migrations, algorithm = kind.MIGRATIONS[header["algorithmVersion"] - 1 :], kind(parameters, snapshot.format)
    counters: Iterable[str] = migrations[0].counters if migrations else algorithm.initial_counters()
    if snapshot.counters.keys() != set(counters):
        raise FileError("its counters are not those of its algorithm")
    for plane in migrations[0].planes(snapshot) if migrations else algorithm.design(Hardware()).planes:
        snapshot.planes[plane.name] = values = _read_plane(archive, plane)
        if header["version"] > 1 and header["planes"][plane.name] != [values.dtype.name, *values.shape]:
            raise ValueError(f"{plane.name} does not have the shape that its algorithm gives it")
    for migration in migrations:
        snapshot = migration.convert(snapshot)
    return snapshot


def _read_plane(archive: zipfile.ZipFile, plane: State) -> Array:
    shape, dtype = plane.shape, np.dtype(plane.dtype)
    if archive.getinfo(plane.name).file_size != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"{plane.name} does not have the size that the header implies")
    values = np.frombuffer(archive.read(plane.name), dtype.newbyteorder("<")).astype(dtype, copy=False).reshape(shape)
    if plane.limit is not None and not 0 <= values.min() <= values.max() <= plane.limit:
        raise ValueError(f"{plane.name} holds values outside 0..{plane.limit}")
    if isinstance(plane, Table) and dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(f"{plane.name} holds values that are not finite")
    return values
