"""`clbgs eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from clbgs.algorithms import DEFAULT_ALGORITHM
from clbgs.cli.tables import format_table
from clbgs.errors import FileError, require_cv2
from clbgs.evaluation.accuracy import Result, score
from clbgs.evaluation.curves import new_figure, plot_curves
from clbgs.evaluation.datasets import LabelledSequence, find_sequences
from clbgs.evaluation.methods import Method
from clbgs.evaluation.metrics import MEASURES, Measures, mean_measures

_DECIMALS = {"specificity": 4, "FPR": 4}


@click.command("eval")
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--algorithm",
    "-a",
    "algorithms",
    multiple=True,
    default=[f"{DEFAULT_ALGORITHM},cv2.MOG2"],
    help="NAME[:PARAMETER=VALUE]...[+cleanup], with commas between algorithms.",
)
@click.option("--measure", type=click.Choice(MEASURES, case_sensitive=False), help="Print this one's table alone.")
@click.option("--grey", "--gray", is_flag=True, help="Turn the frames grey first.")
@click.option("--scale", type=click.IntRange(1, 16), default=1, help="Enlarge frames and labels this many times.")
@click.option(
    "--plot",
    type=click.Path(file_okay=False, path_type=Path),
    help="Draw ROC and precision-recall curves into this folder, as SEQUENCE.png.",
)
@click.option("--device", help="gpu, cpu, an index, or part of a name.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with pixel counts, instead of tables.")
def command(
    folders: tuple[Path, ...], algorithms: tuple[str, ...], grey: bool, scale: int, plot: Path | None, **options: Any
) -> None:
    """Score algorithms on labelled video, by ChangeDetection.net's measures.

    Each of FOLDERS is a sequence, a folder of sequences, or a folder of categories. A sequence holds
    input/in000001.jpg... or a video such as input.mkv, groundtruth/gt000001.png... and temporalROI.txt.

    \b
    Ours:              -a SILK,SILK-GC
    cv2's:             -a cv2.MOG2,cv2.KNN,cv2.GSOC,cv2.CNT
    With parameters:   -a SILK:preset=paper:bufferSize=50,cv2.MOG2:history=200
    With a clean-up:   -a cv2.KNN+cleanup   (no shadows, median 3, close 5x5, median 7)
    """
    require_cv2("clbgs eval")
    names = dict.fromkeys(name.strip() for name in ",".join(algorithms).split(","))
    methods = [Method.named(name, options["device"]) for name in names]
    sequences = find_sequences(folders)
    plots = _prepare_plots(plot, sequences) if plot else {}
    results = {}
    for name, sequence in tqdm(sequences.items(), disable=None, leave=False, unit="sequence"):
        results[name] = score(methods, sequence.footage(grey=grey, scale=scale), with_curves=bool(plot))
        if plot:
            plot_curves(plots[name], name, results[name])
    report = {method: _summarise(sequences, {name: results[name][method] for name in results}) for method in names}
    if options["as_json"]:
        click.echo(json.dumps({"grey": grey, "scale": scale, "algorithms": report}, indent=1))
    else:
        _print_tables(report, options["measure"])


def _prepare_plots(folder: Path, sequences: dict[str, LabelledSequence]) -> dict[str, Path]:
    """Where each plot goes. What would stop them is found now, not after a long run."""
    new_figure(1, 1)
    paths = {name: folder / f"{name}.png" for name in sequences}
    try:
        for path in paths.values():
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as failure:
        raise FileError(f"Cannot write to {folder}: {failure.strerror}") from failure
    return paths


def _summarise(sequences: dict[str, LabelledSequence], results: dict[str, Result]) -> dict[str, Any]:
    rows: dict[str, dict[str, Any]] = {}
    by_category: dict[str, list[Measures]] = {}
    for name, (counts, curve) in results.items():
        rows[name] = {**counts.measures(), **asdict(counts)}
        if curve:
            rows[name]["curve"] = [asdict(point) for point in curve]
        by_category.setdefault(sequences[name].category, []).append(counts.measures())
    categories = {category: mean_measures(members) for category, members in by_category.items()}
    mean = mean_measures(categories.values())
    return {"sequences": rows, "categories": categories if len(categories) > 1 else {}, "mean": mean}


def _print_tables(report: dict[str, dict[str, Any]], measure: str | None) -> None:
    rows = {method: _labelled_rows(summary) for method, summary in report.items()}
    tables = {}
    if measure is None:
        for method, labelled in rows.items():
            tables[method] = [
                {"sequence": label, **{name: _cell(measures, name) for name in MEASURES}}
                for label, measures in labelled
            ]
    if measure or len(rows) > 1:
        compared = measure or "F"
        tables[compared] = [
            {"sequence": across[0][0], **{m: _cell(row[1], compared) for m, row in zip(rows, across, strict=True)}}
            for across in zip(*rows.values(), strict=True)
        ]
    click.echo("\n\n".join(f"{title}\n\n{format_table(table)}" for title, table in tables.items()))


def _labelled_rows(summary: dict[str, Any]) -> list[tuple[str, Measures]]:
    return [
        *summary["sequences"].items(),
        *((f"mean of {category}", measures) for category, measures in summary["categories"].items()),
        ("mean of categories" if summary["categories"] else "mean", summary["mean"]),
    ]


def _cell(measures: Measures, name: str) -> str:
    return "-" if measures[name] is None else f"{measures[name]:.{_DECIMALS.get(name, 3)}f}"
