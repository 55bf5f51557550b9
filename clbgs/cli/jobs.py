"""What `run` and `events` share: their options, signals and archives."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from clbgs.algorithms import ALGORITHMS, DEFAULT_ALGORITHM, find_algorithm
from clbgs.cli.faults import with_options_spelt
from clbgs.cli.parameter_options import check_parameters_apply, take_parameters
from clbgs.cli.values import file_path, input_path, word
from clbgs.subtractor import BackgroundSubtractor
from clbgs.support.startup import INTERRUPTED
from clbgs.video.jobs.archive import Outcome, plan
from clbgs.video.jobs.cluster import run_on_cluster
from clbgs.video.jobs.job import Job
from clbgs.video.jobs.processes import run_in_processes
from clbgs.video.jobs.settings import Settings
from clbgs.video.outputs.destinations import Destinations, places_of
from clbgs.video.outputs.files import writing
from clbgs.video.selection import Selection
from clbgs.video.sources.source import Source

tqdm.set_lock(threading.RLock())  # its own would start a second Python

FILE: dict[str, Any] = {"type": file_path, "metavar": "FILE"}
_NAME: dict[str, Any] = {"type": word, "metavar": "NAME"}
_SHARED = (
    click.option("--overwrite", is_flag=True, help="Replace outputs that exist."),
    click.option("--load-model", type=input_path, metavar="FILE", help="Go on from a saved model."),
    click.option("--fps", type=click.FloatRange(0.001, 1e6), help="Frames a second.  [default: the input's, or 25]"),
    click.option("--device", **_NAME, multiple=True, help="gpu, cpu, an index, or part of a name. Repeat with --jobs."),
    click.option("--out", type=file_path, metavar="DIR", help="Give each INPUT a folder here; skip those finished."),
    click.option("--jobs", "-j", type=click.IntRange(min=1), help="With --out: processes to use.  [default: 1]"),
    click.option("--scheduler", metavar="ADDRESS", help="With --out: run on this Dask cluster."),
    click.option("--algorithm", "-a", **_NAME, help=f"One of {', '.join(ALGORITHMS)}.  [default: {DEFAULT_ALGORITHM}]"),
    click.option("--learning-rate", type=click.FloatRange(0, 1), help="0 freezes the model.  [default: automatic]"),
)


def shared_options[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def read_settings(options: dict[str, Any], selection: Selection) -> Settings:
    if (options["jobs"] or options["scheduler"]) and options["out"] is None:
        raise click.UsageError("--jobs and --scheduler need --out DIR.")
    if options["jobs"] and options["scheduler"]:
        raise click.UsageError("With --scheduler, the cluster's workers set the number of jobs.")
    if len(options["device"]) > 1 and not options["jobs"]:
        raise click.UsageError("Several devices need --jobs.")
    name = options["algorithm"] or (None if options["load_model"] else DEFAULT_ALGORITHM)
    algorithm, parameters = name and find_algorithm(name).NAME, take_parameters(options)
    return Settings(algorithm, parameters, options["learning_rate"], options["load_model"], options["fps"], selection)


def make_subtractor(settings: Settings, options: dict[str, Any]) -> BackgroundSubtractor:
    return settings.make_subtractor(next(iter(options["device"]), None), check_parameters_apply)


def check_writable(destinations: Destinations, inputs: Sequence[Path], job: Job, options: dict[str, Any]) -> None:
    destinations.check_spare(places_of([*inputs, *job.files()]), resumed=job.settings.load_model)
    destinations.check_free(overwrite=options["overwrite"])


def echo(text: str, **how: Any) -> None:
    """Clear of the progress bar, and safe for file names that are not UTF-8."""
    with tqdm.external_write_mode(), writing("to standard output"):
        click.echo(text.encode(errors="backslashreplace").decode(), **how)


@contextmanager
def stop_on_signals() -> Iterator[Callable[[], bool]]:
    """Ctrl-C only raises a flag, so that it cannot land between the model and its masks, or inside a write."""
    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if earlier[number] != signal.SIG_IGN or number == signal.SIGINT:  # nohup means it
            signal.signal(number, lambda caught, _: received.append(caught))
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def progress(source: Source, selection: Selection) -> Iterator[Callable[[object], None]]:
    """Gives what to call for each frame. The bar shows on a terminal only."""
    with tqdm(unit="frame", leave=False, disable=None) as bar:

        def advance(_: object) -> None:
            if bar.n == 0:
                bar.total = selection.expected_length(source)
            bar.update()

        yield advance


def run_archive(sources: Sequence[Source], names: Destinations, job: Job, options: dict[str, Any]) -> None:
    job.settings.make_subtractor(None, check_parameters_apply)  # a bad parameter is reported once, not for each input
    tasks = plan(sources, options["out"], names, job, options["overwrite"])
    counts: Counter[str] = Counter()
    with stop_on_signals() as stopped:
        outcomes: Iterator[Outcome]
        if options["scheduler"]:
            outcomes = run_on_cluster(tasks, options["scheduler"], next(iter(options["device"]), None), stopped)
        else:
            outcomes = run_in_processes(tasks, options["jobs"] or 1, options["device"], stopped)
        for state, message in tqdm(outcomes, total=len(tasks), unit="input", leave=False, disable=None):
            counts[state] += 1
            echo(f"{state:<8}{with_options_spelt(message)}", err=state == "failed")
    left = len(tasks) - counts["done"] - counts["skipped"] - counts["failed"]
    rest = f", {left} left for a rerun" if left else ""
    click.echo(f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed{rest}.")
    if left or counts["failed"]:
        raise SystemExit(INTERRUPTED if left else 1)
