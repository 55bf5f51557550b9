"""`clbgs bench`."""

import json
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from clbgs import __version__
from clbgs.algorithms import ALGORITHMS, find_algorithm
from clbgs.cli.tables import format_table
from clbgs.errors import DeviceError, FileError, FrameError, require_cv2
from clbgs.evaluation import upkeep
from clbgs.evaluation.bandwidth import memory_bandwidth, upload_bandwidth
from clbgs.evaluation.benchmark import Case, Profile, Row, Speed
from clbgs.evaluation.contenders import JOBS, let_cv2_use
from clbgs.evaluation.scenes import synthetic_scene
from clbgs.evaluation.workloads import PIXEL_KINDS, Workload
from clbgs.opencl.devices import describe
from clbgs.opencl.runtime import Runtime
from clbgs.support.arrays import Array
from clbgs.video import frames

_SIZES = "320x240,640x360,1920x1080"
_ALL_SIZES = f"160x120,{_SIZES},3840x2160"
_SCENES: dict[str, dict[str, Any]] = {"quiet": {"walkers": 2, "noise": 1.5}, "busy": {"walkers": 24, "noise": 6}}
_LARGEST_FOR_ILK = 640 * 480


@click.command("bench")
@click.argument("video", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--algorithm", "-a", help="Names, with commas.  [default: all but ILK]")
@click.option("--size", help=f"WIDTHxHEIGHT, with commas.  [default: {_SIZES}]")
@click.option("--interface", help=f"Of {', '.join(JOBS)}, with commas.  [default: apply]")
@click.option("--pixels", help=f"Of {', '.join(PIXEL_KINDS)}, with commas.  [default: colour]")
@click.option("--scene", help="Synthetic scenes: quiet, busy.  [default: quiet, or none if VIDEO is given]")
@click.option("--cameras", type=click.IntRange(1, 1024), default=1, help="Subtractors at once, a thread each.")
@click.option("--profile", is_flag=True, help="Also time each launch by name, and the host, for one frame.")
@click.option("--upkeep", "with_upkeep", is_flag=True, help="Also time first calls, backgrounds, saving and loading.")
@click.option("--soak", is_flag=True, help="Also measure memory growth over 1,000 instances and 100,000 frames.")
@click.option("--full", is_flag=True, help="Default to everything, from 160x120 to 3840x2160. Takes hours on a CPU.")
@click.option("--warm-up", type=click.IntRange(min=0), default=256, help="Frames before the timing starts.")
@click.option("--blocks", type=click.IntRange(min=1), default=15, help="Timed blocks of 16 frames.")
@click.option("--device", help="gpu, cpu, an index, or part of a name.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def command(video: Path | None, full: bool, as_json: bool, **options: Any) -> None:
    """Time clbgs beside cv2, on VIDEO or on a synthetic scene."""
    cv2 = require_cv2("clbgs bench")
    if full or options["soak"]:
        upkeep.resident_bytes()  # refused now, and not after hours
    names = options["algorithm"] or ",".join(name for name in ALGORITHMS if full or name != "ILK")
    algorithms = [find_algorithm(name).NAME for name in names.split(",")]
    sizes = [_read_size(size) for size in (options["size"] or (_ALL_SIZES if full else _SIZES)).split(",")]
    interfaces = _pick("--interface", options["interface"], list(JOBS), None if full else 1)
    kinds = _pick("--pixels", options["pixels"], PIXEL_KINDS, None if full else 1)
    scenes = _pick("--scene", options["scene"], list(_SCENES), None if full else 0 if video else 1)
    footage: dict[str, Callable[[], Iterator[Array]]] = {name: partial(_synthetic, name) for name in scenes}
    if video:
        footage = {video.name: partial(_looped, video), **footage}
    workloads = [Workload(scene, footage[scene], size, kind) for scene, kind, size in product(footage, kinds, sizes)]
    cases = [
        (algorithm, workload)
        for algorithm, workload in product(algorithms, workloads)
        if options["algorithm"] or algorithm != "ILK" or workload.size[0] * workload.size[1] <= _LARGEST_FOR_ILK
    ]

    runtime = Runtime(options["device"])
    let_cv2_use(runtime.device)
    bandwidth, upload = memory_bandwidth(runtime), upload_bandwidth(runtime)
    setup = {
        "device": describe(runtime.device),
        "compute units": runtime.hardware.compute_units,
        "vector width": runtime.tuning.lanes,
        "memory GB/s": round(bandwidth / 1e9, 1),
        "upload GB/s": upload and round(upload / 1e9, 1),
        "cameras": options["cameras"],
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "clbgs": __version__,
        "cv2": f"{cv2.__version__} on {cv2.getNumThreads()} threads",
    }
    results: dict[str, list[Any]] = {"speed": [], "profile": [], "upkeep": [], "soak": []}
    for algorithm, workload in tqdm(cases, disable=None, leave=False, unit="case"):
        case = Case(algorithm, workload, runtime.device, options["warm_up"], options["blocks"], options["cameras"])
        is_crossed = options["interface"] or workload.pixels == kinds[0]  # other jobs do not depend on the pixels
        chosen = [name for name in interfaces if is_crossed or JOBS[name] == "mask"]
        try:
            if (full or options["with_upkeep"]) and workload.scene == workloads[0].scene:
                results["upkeep"].append(upkeep.time_upkeep(algorithm, workload, runtime.device))
            results["speed"] += case.speeds(chosen, bandwidth)
            if options["profile"]:
                results["profile"] += map(case.profile, chosen)
        except (DeviceError, FrameError) as failure:
            click.echo(f"Left out {algorithm} on {workload.pixels} at {workload.size_name}: {failure}", err=True)
    if full or options["soak"]:
        small = Workload(workloads[0].scene, workloads[0].footage, (64, 48), "colour")
        results["soak"] = [upkeep.soak(algorithm, small, runtime.device) for algorithm in algorithms]
    _report(setup, results, as_json)
    if not results["speed"]:
        raise DeviceError("Nothing could be timed")


def _report(setup: dict[str, Any], results: dict[str, list[Any]], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({"setup": setup, **results}, indent=1, default=asdict))
        return
    click.echo("\n".join(f"{name}: {value}" for name, value in setup.items() if value is not None))
    for rows in filter(None, results.values()):
        tables = map(_profile_table, rows) if rows is results["profile"] else [format_table(list(map(_cells, rows)))]
        click.echo("\n" + "\n\n".join(tables))


def _names(result: Row) -> dict[str, str]:
    return {field.name: getattr(result, field.name) for field in fields(Row)}


def _profile_table(profile: Profile) -> str:
    times = profile.launch_microseconds
    lines = [(name, f"{count:.3g}", times[name]) for name, count in profile.launches.items()]
    lines += [
        ("all launches", f"{sum(profile.launches.values()):.3g}", sum(times.values())),
        ("the host's thread", "", profile.host_microseconds),
        ("the whole frame", "", profile.frame_microseconds),
    ]
    rows = [{"part": name, "launches/frame": count, "us/frame": f"{time:.1f}"} for name, count, time in lines]
    return f"{', '.join(_names(profile).values())}\n{format_table(rows)}"


def _cells(result: Any) -> dict[str, str]:
    if not isinstance(result, Speed):
        items = asdict(result).items()
        return {name.replace("_", " "): value if isinstance(value, str) else f"{value:.1f}" for name, value in items}
    return {
        **_names(result),
        "ns/pixel": f"{result.ns_per_pixel:.2f}",
        "frames/s": f"{result.frames_per_second:.0f}",
        "of bandwidth": f"{result.bandwidth_share:.0%}",
        **{f"vs {peer}": f"{ratio:.2f}x" for peer, ratio in result.times_as_fast_as.items()},
    }


def _pick(option: str, given: str | None, allowed: Sequence[str], default_count: int | None) -> Sequence[str]:
    chosen = given.split(",") if given else allowed[:default_count]
    if not set(chosen) <= set(allowed):
        raise click.BadParameter(f"choose from {', '.join(allowed)}", param_hint=option)
    return chosen


def _read_size(text: str) -> tuple[int, int]:
    size = re.fullmatch(r"(\d+)x(\d+)", text)
    if size is None:
        raise click.BadParameter(f"{text!r} is not WIDTHxHEIGHT", param_hint="--size")
    return int(size[1]), int(size[2])


def _synthetic(scene: str) -> Iterator[Array]:
    return (frame for frame, _ in synthetic_scene(**_SCENES[scene]))


def _looped(video: Path) -> Iterator[Array]:
    while True:
        is_empty = True
        for frame in frames(video):
            is_empty = False
            yield frame.image
        if is_empty:
            raise FileError(f"Cannot read a frame from {video}")
