"""What runs on the device, as data. The kernels' structs, constants and argument lists are generated from it."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple, NewType

from clbgs.declarations.planes import Constant, Grid, Memory, Plane, State, Table

Step = tuple[Any, ...]
"""One frame's settings: a NamedTuple of floats, ints, other such NamedTuples, and tuples of those."""

Long = NewType("Long", int)
"""A 64-bit field."""


class Hardware(NamedTuple):
    """What a design may know of the device. Its saved planes must not depend on it."""

    lanes: int = 1
    compute_units: int = 1


class Strides(NamedTuple):
    """Where the samples of frames lie in their buffer. Steps may be negative."""

    first: Long  # of the first frame's top left pixel
    frame: Long
    row: Long
    pixel: Long
    channels: tuple[Long, Long, Long, Long]  # from `first`. For YUV, to each plane, which may be in another buffer
    chroma_rows: tuple[Long, Long]


class Call(NamedTuple):
    """What a kernel that takes video is told of it. kernels/common/pixels.cl makes a `Video` of this."""

    skipped_samples: Long
    skipped_output: Long
    strides: Strides
    length: int  # in frames
    width: int
    height: int
    black: float
    gain: float
    roi_is_new: int  # or the parameters are


@dataclass(frozen=True, eq=False)
class Program:
    """Files in kernels/ that are built together, after the common ones."""

    sources: tuple[str, ...]
    step: type[Step] | None = None  # its kernels take `steps`, one for each frame
    defines: Mapping[str, object] = field(default_factory=dict)
    enums: tuple[type[IntEnum], ...] = ()


@dataclass(frozen=True, eq=False)
class Launch:
    """A kernel with its arguments. The source opens it with `KERNEL(name)`, and knows them by these keys."""

    program: Program
    kernel: str
    grid: Grid  # the kernel's `size`. A work-item has a row of it on a CPU, and one place on a GPU
    _: KW_ONLY
    reads: Mapping[str, Memory] = field(default_factory=dict)
    writes: Mapping[str, Memory] = field(default_factory=dict)  # it may read these too
    values: Mapping[str, int] = field(default_factory=dict)
    video: bool = False  # it takes the frames, the caller's masks and the output
    in_groups: bool = False  # each place of the grid is a work-group, which on a CPU is one work-item
    crew: int = 0  # the most work-items that share a place on a GPU, if it is not one, or a whole work-group
    deferred: bool = False  # the mask does not need it, so it runs behind the download. It cannot take video
    label: str = ""  # its name in a profile, if the kernel serves several launches

    @property
    def memory(self) -> Mapping[str, Memory]:
        return {**self.reads, **self.writes}


@dataclass(frozen=True)
class Output:
    """Something that the host may ask for after a frame."""

    source: State | None = None  # None for a picture in the frames' format, which `routine` writes to the output
    routine: str | None = None  # runs first
    counted: bool = False  # the source is a table whose first value tells how many rows, after the first, are wanted


@dataclass(frozen=True)
class Design:
    """What an algorithm or a stage needs on the device, for one frame format.

    Memory that launches name starts as zeros. What is not in `planes` is scratch: no result may depend on what an
    earlier frame left there.

    An algorithm that holds stopped objects has the output "motion": a uint8 table of rows x columns of square cells,
    non-zero where foreground has lately been changing. It may be larger than the frame needs. `detect` reads it
    before the frame's deferred launches.
    """

    routines: Mapping[str, tuple[Launch, ...]]
    planes: tuple[State, ...] = ()  # the model, which files keep
    outputs: Mapping[str, Output] = field(default_factory=dict)
    # Routines that run again until the table's first value is 0. The host waits for each run.
    repeats: Mapping[str, Table] = field(default_factory=dict)
    takes_batches: bool = False  # its launches take many frames at once, since no pixel depends on another
    lower_to_fit: str = "the frame size"
    # Bytes of state that a quiet pixel reads plus those it writes, if that is not one pass over its planes.
    quiet_traffic: int | None = None
    motion_cell: int = 1  # the side of a cell of "motion", in the frame's pixels

    def launches(self) -> Iterator[Launch]:
        return (launch for routine in self.routines.values() for launch in routine)

    def memory(self) -> list[Memory]:
        named = (memory for launch in self.launches() for memory in launch.memory.values())
        return list(dict.fromkeys([*self.planes, *named]))

    @property
    def constants(self) -> list[Constant]:
        return [memory for memory in self.memory() if isinstance(memory, Constant)]

    def plane(self, name: str) -> Plane:
        return next(plane for plane in self.planes if plane.name == name and isinstance(plane, Plane))

    def traffic_per_pixel(self) -> int:
        planes = (plane for plane in self.planes if isinstance(plane, Plane))
        return self.quiet_traffic or sum(replace(plane, grid=Grid(1, 1)).device_bytes(1) for plane in planes)

    def with_stage(self, stage: Design) -> Design:
        """This design with another's routines, planes and outputs. Their names must differ."""
        ours, theirs = (
            [*design.routines, *(f"{plane.name} plane" for plane in design.planes), *design.outputs]
            for design in (self, stage)
        )
        assert set(ours).isdisjoint(theirs), set(ours) & set(theirs)
        return replace(
            self,
            routines={**self.routines, **stage.routines},
            planes=self.planes + stage.planes,
            outputs={**self.outputs, **stage.outputs},
            repeats={**self.repeats, **stage.repeats},
            takes_batches=self.takes_batches and stage.takes_batches,
        )
