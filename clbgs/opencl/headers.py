"""Generates the C side of a design: structs, constants and argument lists. It also packs those structs."""

import struct
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, get_args, get_origin

import numpy as np

from clbgs.declarations.design import Call, Design, Launch, Long, Program, Step
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layouts import Decoding
from clbgs.declarations.planes import Memory, Plane

_COMMON_SOURCES = ("common/lanes.cl", "common/tiles.cl", "common/pixels.cl")
# In the order of `VideoBuffers`.
_VIDEO_ARGUMENTS = (
    "global const SAMPLE *frames",
    "global const uchar *roi",
    "global const uchar *known",
    "global uchar *output",
    "constant Call *call",
    "global const SAMPLE *u_samples",
    "global const SAMPLE *v_samples",
)
_FIELD_TYPES: dict[Any, tuple[str, str]] = {float: ("float", "f"), int: ("int", "i"), Long: ("long", "q")}
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}


def build_inputs(
    program: Program, design: Design, frames: FrameFormat, decoding: Decoding = ()
) -> tuple[tuple[str, ...], dict[str, object], str]:
    """The files, defines and generated header of a program. One that takes no video serves every format."""
    header = header_for(program, design.launches())
    if any(launch.video for launch in design.launches() if launch.program is program):
        return (*_COMMON_SOURCES, *program.sources), {**frames.defines(), **dict(decoding), **program.defines}, header
    return (*_COMMON_SOURCES[:-1], *program.sources), dict(program.defines), header


def header_for(program: Program, launches: Iterable[Launch]) -> str:
    """What the program's files may use, given its launches."""
    own = [launch for launch in launches if launch.program is program]
    structs = dict.fromkeys(text for record in filter(None, (Call, program.step)) for text in _structs(record))
    enums = [f"enum {{ {', '.join(f'{item.name} = {item.value}' for item in enum)} }};" for enum in program.enums]
    signatures: dict[str, str] = {}
    depths: dict[str, set[int]] = {}
    for launch in own:
        arguments = ", ".join(_arguments(launch))
        assert signatures.setdefault(launch.kernel, arguments) == arguments, f"{launch.kernel} has two signatures"
        for name, memory in launch.memory.items():
            if isinstance(memory, Plane):
                depths.setdefault(name, set()).add(memory.depth)
    return "\n".join(
        [
            *structs,
            f"#define CREW {max(launch.crew for launch in own)}",
            *enums,
            *(f"#define DEPTH_OF_{name} {min(found)}" for name, found in depths.items() if len(found) == 1),
            *(f"#define ARGUMENTS_OF_{kernel} {arguments}" for kernel, arguments in signatures.items()),
            "#define KERNEL(name) kernel void name(ARGUMENTS_OF_##name)\n",
        ]
    )


def pack(record: Step) -> bytes:
    layout, kind = _layout(type(record)), type(record)
    return layout.pack(*(_flattened(record, []) if _is_nested(kind) else record))


def _arguments(launch: Launch) -> Iterator[str]:
    """`BoundLaunch` sets them in this order."""
    if launch.video:
        yield from _VIDEO_ARGUMENTS
    if launch.program.step:
        yield f"constant {launch.program.step.__name__} *steps"
    yield "int2 size"
    for name, memory in launch.memory.items():
        yield f"global {'const ' * (name not in launch.writes)}{_element_type(memory)} *{name}"
    yield from (f"int {name}" for name in launch.values)


def _element_type(memory: Memory) -> str:
    dtype = np.dtype(memory.dtype)
    scalar = "float" if dtype == np.float32 else {"u": "u", "i": ""}[dtype.kind] + _INTEGERS[dtype.itemsize]
    return f"WIDE({scalar})" if isinstance(memory, Plane) else scalar


def _fields(record: Any) -> Iterator[tuple[str, Any, int | None]]:
    """Each one's name, type and, for an array, length."""
    for name, kind in record.__annotations__.items():
        yield (name, get_args(kind)[0], len(get_args(kind))) if get_origin(kind) is tuple else (name, kind, None)


def _structs(record: Any) -> Iterator[str]:
    members = []
    for name, kind, length in _fields(record):
        if kind not in _FIELD_TYPES:
            yield from _structs(kind)
        c_type = _FIELD_TYPES[kind][0] if kind in _FIELD_TYPES else kind.__name__
        members.append(f"{c_type} {name}{f'[{length}]' if length else ''};")
    name = record.__name__
    yield f"typedef struct {{ {' '.join(members)} }} {name};"
    yield f"typedef char {name}_has_the_hosts_size[sizeof({name}) == {_layout(record).size} ? 1 : -1];"


@cache
def _layout(record: Any) -> struct.Struct:
    codes = "".join(
        (_FIELD_TYPES[kind][1] if kind in _FIELD_TYPES else _layout(kind).format) * (length or 1)
        for _, kind, length in _fields(record)
    )
    alignment = "0q" * ("q" in codes)  # a struct starts and ends at a multiple of its widest field
    return struct.Struct(alignment + codes + alignment)


@cache
def _is_nested(record: Any) -> bool:
    return any(length or kind not in _FIELD_TYPES for _, kind, length in _fields(record))


def _flattened(values: Step, found: list[float]) -> list[float]:
    for value in values:
        if isinstance(value, tuple):
            _flattened(value, found)
        else:
            found.append(value)
    return found
