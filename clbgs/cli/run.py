"""`clbgs run`."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from clbgs.cli import jobs
from clbgs.cli.faults import spelling_options
from clbgs.cli.jobs import FILE
from clbgs.cli.parameter_options import parameter_options
from clbgs.cli.tables import format_table
from clbgs.cli.values import DiscreetCommand, file_name, frame_range, region
from clbgs.cli.window import Window, check_window_can_open
from clbgs.errors import require_cv2
from clbgs.evaluation.datasets import read_span
from clbgs.opencl.devices import describe
from clbgs.support.startup import INTERRUPTED
from clbgs.video.jobs.job import Report
from clbgs.video.jobs.masks import MaskJob
from clbgs.video.outputs.destinations import Destinations
from clbgs.video.selection import Selection
from clbgs.video.sources.inputs import find_sources
from clbgs.video.sources.source import Source

_OUTPUTS = ("masks", "overlay", "background", "csv", "jsonl", "save_model")
_ARCHIVE_OUTPUTS = Destinations({"masks": Path("masks.mkv"), "csv": Path("frames.csv")})


@click.command("run", cls=DiscreetCommand)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--masks", type=file_name, metavar="PATH", help="Lossless masks: .mkv, .avi, or a folder for PNGs.")
@click.option("--overlay", **FILE, help="The footage with objects tinted and boxed: .mp4, .mkv or .mov.")
@click.option("--background", **FILE, help="The learned background, as a picture.")
@click.option("--csv", **FILE, help="Time, foreground share and objects of each frame.")
@click.option("--jsonl", **FILE, help="The same, as JSON Lines.")
@click.option("--save-model", **FILE, help="The model when the run ends, also after Ctrl-C.")
@click.option("--show", is_flag=True, help="Play the overlay in a window.")
@click.option("--roi", type=region, metavar="REGION", help="Watch only X,Y,W,H, a polygon, or where an image is white.")
@click.option("--frames", type=frame_range, default="0-", metavar="FIRST-LAST", help="Read only these, counted from 0.")
@click.option("--temporal-roi", **FILE, help="Learn from the start, but write only a temporalROI.txt's frames.")
@click.option("--smallest-object", type=click.IntRange(min=0), default=1, help="Pixels that an object needs.")
@click.option("--stats", is_flag=True, help="Print how long each stage was busy.")
@jobs.shared_options
@spelling_options()
def command(inputs: tuple[str, ...], **options: Any) -> None:
    """Find what moves in INPUT: a video, a folder or pattern of images, a camera's index or a stream's URL."""
    require_cv2("clbgs run")
    first, last = options["frames"]
    selection = Selection(first, last, scored=options["temporal_roi"] and read_span(options["temporal_roi"]))
    job = MaskJob(jobs.read_settings(options, selection), options["roi"], options["smallest_object"])
    destinations = _read_destinations(options)
    sources = find_sources(inputs, job.settings.fps)
    _check_combination(options, sources, destinations)
    if options["out"] is None:
        _run_one(sources[0], destinations, job, options)
    else:
        jobs.run_archive(sources, destinations if destinations.paths else _ARCHIVE_OUTPUTS, job, options)


command.params += parameter_options()


def _read_destinations(options: dict[str, Any]) -> Destinations:
    masks = options["masks"]
    is_folder = masks is not None and (masks.endswith(("/", os.sep)) or not Path(masks).suffix or os.path.isdir(masks))  # noqa: PTH112
    paths = {name: Path(options[name]) for name in _OUTPUTS if options[name] is not None}
    destinations = Destinations(paths, {"masks": ".*"} if is_folder else {})
    destinations.check_names()
    return destinations


def _check_combination(options: dict[str, Any], sources: Sequence[Source], destinations: Destinations) -> None:
    is_archive, watches = options["out"] is not None, options["show"] or options["stats"]
    if len(sources) > 1 and not is_archive:
        both = f"{sources[0].label} and {sources[-1].label}"
        raise click.UsageError(f"{both} are separate inputs. Add --out DIR, to give each a folder.")
    if watches and is_archive:
        raise click.UsageError("--show and --stats are for one input, without --out.")
    if not (destinations.paths or is_archive or watches):
        raise click.UsageError(
            "Name an output, such as --masks masks.mkv, --overlay overlay.mp4, --csv frames.csv or --show."
        )


def _run_one(source: Source, destinations: Destinations, job: MaskJob, options: dict[str, Any]) -> None:
    jobs.check_writable(destinations, [*source.files(), *filter(None, [options["temporal_roi"]])], job, options)
    with ExitStack() as stack:
        window = None
        if options["show"]:
            check_window_can_open()
            window = stack.enter_context(closing(Window(paced=source.path is not None)))
        signalled = stack.enter_context(jobs.stop_on_signals())
        subtractor = jobs.make_subtractor(job.settings, options)
        watchers = [
            stack.enter_context(jobs.progress(source, job.settings.selection)),
            *([window.show] if window else []),
        ]

        def stopped() -> bool:
            return signalled() or (window is not None and window.dismissed)

        report = job.run(source, destinations, subtractor, stopped, watchers, needs_objects=window is not None)
    for remark in report.remarks:
        click.echo(remark, err=True)
    if report.frames:
        speed = f", {report.frames / report.seconds:.0f} frames/s" if report.frames > 1 else ""
        device = describe(subtractor.device)
        jobs.echo(f"{report.frames} frames of {source.label}: {subtractor.NAME} on {device}{speed}")
        for path in destinations.paths.values():
            jobs.echo(f"Wrote {path}")
        if options["stats"]:
            _print_stages(report)
    if report.interrupted and signalled():
        click.echo(f"Stopped after frame {report.last_frame}." if report.frames else "Stopped.", err=True)
        raise SystemExit(INTERRUPTED)


def _print_stages(report: Report) -> None:
    rows = [
        {"stage": stage, "busy s": f"{seconds:.2f}", "ms/frame": f"{1000 * seconds / report.frames:.2f}"}
        for stage, seconds in {**report.busy_seconds, "whole run": report.seconds}.items()
    ]
    slowest, seconds = max(report.busy_seconds.items(), key=lambda stage: stage[1])
    click.echo(f"\n{format_table(rows)}\n")
    click.echo(f"The run went at {seconds / report.seconds:.0%} of the speed of its slowest stage, {slowest}.")
