"""`clbgs events`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from clbgs.cli import jobs
from clbgs.cli.faults import as_usage_error, spelling_options, with_options_spelt
from clbgs.cli.jobs import FILE
from clbgs.cli.parameter_options import parameter_options
from clbgs.cli.values import DiscreetCommand, date_and_time, file_path, region, seconds
from clbgs.support.startup import INTERRUPTED
from clbgs.video.activity.spans import Rules
from clbgs.video.jobs.events import EventJob, Scan, clip_stems
from clbgs.video.outputs.clips import Cutting, clip_names
from clbgs.video.outputs.destinations import Destinations
from clbgs.video.outputs.tables import Row, TableKind, header_line, row_line
from clbgs.video.selection import Selection
from clbgs.video.sources.inputs import find_sources
from clbgs.video.sources.joined import joined
from clbgs.video.sources.source import Source
from clbgs.video.watching import Moment
from clbgs.video.wording import clock_time, counted

_OUTPUTS = ("csv", "jsonl", "clips", "summary", "report")
_ARCHIVE_OUTPUTS = Destinations({"csv": Path("events.csv")})
_TIME: dict[str, Any] = {"type": seconds, "metavar": "TIME"}
_SHARE: dict[str, Any] = {"type": float, "metavar": "SHARE"}
_REGION: dict[str, Any] = {"type": region, "metavar": "REGION", "multiple": True}


@click.command("events", cls=DiscreetCommand)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--csv", **FILE, help="A row for each event, as it ends. - is standard output.")
@click.option("--jsonl", **FILE, help="The same, as JSON Lines.")
@click.option("--clips", type=file_path, metavar="DIR", help="An MP4 of each event, with its sound.")
@click.option("--summary", **FILE, help="All the clips in one video.")
@click.option("--report", type=file_path, metavar="FILE.html", help="A timeline and thumbnails.")
@click.option("--min-duration", **_TIME, default=Rules.minDuration, help="Shorter movement is no event.")
@click.option("--merge-gap", **_TIME, default=Rules.mergeGap, help="A shorter pause does not end an event.")
@click.option("--min-area", **_SHARE, default=Rules.minArea, help="Of the picture, that an object needs.")
@click.option("--max-area", **_SHARE, default=Rules.maxArea, help="Of the picture, that an object may have.")
@click.option("--start", **_TIME, default=0, help="Where to begin.")
@click.option("--end", **_TIME, help="Where to stop.")
@click.option("--roi", **_REGION, help="Watch only X,Y,W,H, a polygon X,Y,X,Y,X,Y..., or where an image is white.")
@click.option("--ignore", **_REGION, help="Do not watch this. Both may be repeated.")
@click.option("--before", **_TIME, default=Cutting.before, help="What a clip shows before its event.")
@click.option("--after", **_TIME, default=Cutting.after, help="What a clip shows after its event.")
@click.option("--exact", is_flag=True, help="Encode clips anew, to start on time and not at a key frame.")
@click.option("--boxes", is_flag=True, help="As --exact, with the objects boxed.")
@click.option("--join", is_flag=True, help="The inputs are one recording, in the order given.")
@click.option("--start-time", type=date_and_time, metavar="ISO8601", help="The first frame's, for wall-clock times.")
@jobs.shared_options
@spelling_options()
def command(inputs: tuple[str, ...], **options: Any) -> None:
    """List when something moves in INPUT: a video, images, a camera's index or a stream's URL.

    A TIME is seconds or HH:MM:SS.mmm. With no output named, it prints a table and writes nothing.
    """
    job = _read_job(options)
    sources = find_sources(inputs, job.settings.fps)
    sources = [joined(sources)] if options["join"] else sources
    piped: list[TableKind] = [kind for kind in ("csv", "jsonl") if options[kind] == Path("-")]
    _check_combination(options, sources, piped)
    paths = {name: options[name] for name in _OUTPUTS if options[name] is not None and name not in piped}
    destinations = Destinations(paths, {"clips": clip_names(clip_stems(sources))} if "clips" in paths else {})
    destinations.check_names()
    if options["out"] is None:
        _scan(sources, destinations, job, options, next(iter(piped), None))
    else:
        names = Destinations(paths, {"clips": ".*"} if "clips" in paths else {})
        jobs.run_archive(sources, names if paths else _ARCHIVE_OUTPUTS, job, options)


command.params += parameter_options()


def _read_job(options: dict[str, Any]) -> EventJob:
    with as_usage_error():
        selection = Selection(start=options["start"], end=options["end"])
        rules = Rules(*(options[name] for name in ("min_duration", "merge_gap", "min_area", "max_area")))
    cutting = Cutting(*(options[name] for name in ("before", "after", "exact", "boxes")))
    roi, ignore = (list(options[name]) or None for name in ("roi", "ignore"))
    return EventJob(jobs.read_settings(options, selection), rules, roi, ignore, cutting, options["start_time"])


def _check_combination(options: dict[str, Any], sources: Sequence[Source], piped: Sequence[str]) -> None:
    if len(piped) > 1 or (piped and options["out"] is not None):
        raise click.UsageError("Standard output takes one of --csv and --jsonl, and not with --out.")
    if (options["exact"] or options["boxes"]) and not (options["clips"] or options["summary"]):
        raise click.UsageError("--exact and --boxes need --clips or --summary.")
    if options["start_time"] and len(sources) > 1:
        raise click.UsageError("--start-time is for one recording. Add --join if the inputs are one.")


def _scan(
    sources: Sequence[Source],
    destinations: Destinations,
    job: EventJob,
    options: dict[str, Any],
    piped: TableKind | None,
) -> None:
    jobs.check_writable(destinations, [file for source in sources for file in source.files()], job, options)
    scan, is_interrupted = Scan(job, sources, destinations), False
    show = _PipedRows(piped, scan.columns) if piped else _PrintedTable()
    with jobs.stop_on_signals() as stopped, closing(scan):
        for source in sources:
            subtractor = jobs.make_subtractor(job.settings, options)
            with jobs.progress(source, job.settings.selection) as advance:
                notices = _live_notices(source, is_last=source is sources[-1])
                report = scan.read(source, subtractor, stopped, [advance, notices], [show])
            failure = scan.findings[-1].failure
            tally = f"{source.label}: {counted(report.events or 0, 'event')} in {counted(report.frames, 'frame')}."
            lines = [*[tally] * bool(report.frames), *report.remarks, *[f"Error: {failure}"] * bool(failure)]
            for line in lines:
                click.echo(with_options_spelt(line), err=True)
            if is_interrupted := report.interrupted:
                break
    for name, path in destinations.paths.items():
        if any(found.events if name == "summary" else found.frames for found in scan.findings):
            click.echo(f"Wrote {path}", err=True)
        elif name == "summary":
            click.echo(f"With no events, {path} was not written.", err=True)
    if is_interrupted:
        click.echo("Stopped.", err=True)
    if is_interrupted or any(found.failure for found in scan.findings):
        raise SystemExit(INTERRUPTED if is_interrupted else 1)


def _live_notices(source: Source, *, is_last: bool) -> Callable[[Moment], None]:
    is_first_frame = True

    def notice(moment: Moment) -> None:
        nonlocal is_first_frame
        if is_first_frame and source.is_live and not is_last:
            jobs.echo(f"{source.label} is live, so later inputs wait. Run a command for each camera.", err=True)
        is_first_frame = False
        if moment.frame is None and source.outage is not None:
            jobs.echo(f"{source.outage}. Trying again.", err=True)

    return notice


class _PipedRows:
    def __init__(self, kind: TableKind, columns: Sequence[str]) -> None:
        self._kind = kind
        jobs.echo(header_line(kind, columns), nl=False)

    def __call__(self, row: Row) -> None:
        jobs.echo(row_line(self._kind, row), nl=False)


class _PrintedTable:
    """Its columns have fixed widths, since each row is printed as its event ends."""

    def __init__(self) -> None:
        self._has_header = False

    def __call__(self, row: Row) -> None:
        start, end = (row.get(f"{name}Time") or clock_time(row[name]) for name in ("start", "end"))
        line = f"{{:>5}}  {{:<{len(start)}}}  {{:<{len(end)}}}  {{:>8}}  {{}}".format
        if not self._has_header:
            self._has_header = True
            jobs.echo(line("event", "start", "end", "seconds", "file"))
        note = "" if row["complete"] else " (cut short)"
        jobs.echo(line(row["number"], start, end, f"{row['end'] - row['start']:.1f}", row["file"] + note))
