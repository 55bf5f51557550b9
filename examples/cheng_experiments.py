"""Redoes Figures 5, 10 and 12 of Cheng, Gong, Schuurmans and Caelli 2011, as tables and as cheng-figure-N.png.

With no arguments it makes a quick, small run. --full is the paper's scale. It needs OpenCV and matplotlib.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import clbgs
from clbgs.cli.tables import format_table
from clbgs.evaluation.accuracy import score
from clbgs.evaluation.bandwidth import median_seconds
from clbgs.evaluation.curves import new_figure, plot_curves
from clbgs.evaluation.datasets import LabelledSequence
from clbgs.evaluation.methods import Method
from clbgs.evaluation.scenes import synthetic_scene
from clbgs.learners import ILK, SILK

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

# The paper does not give its distributions, so these are ours. Each foreground mode lies a "gap" from a background one.
BACKGROUND_MEANS = np.array([[98.0, 128.0], [158.0, 128.0]])
GAP_DIRECTIONS = np.array([[0.0, 1.0], [0.0, -1.0]])
SPREAD, FOREGROUND_SHARE = 4.0, 0.05
GAPS, SEPARABLE_FROM = (60, 45, 30, 20, 10), 30
# Points between moves, which the paper gives, and the length of a move.
MOVES = {"drifting": (5, 2.0), "jumping": (50, 30.0)}
WINDOW, KDE_BANDWIDTH = 30, 20.0


def draw_stream(
    rng: np.random.Generator, length: int, gap: float, duration: int = 1, stride: float = 0
) -> tuple[Doubles, Flags]:
    """Points, and which are foreground. Both classes move by `stride` every `duration` points."""
    means = np.concatenate([BACKGROUND_MEANS, BACKGROUND_MEANS + gap * GAP_DIRECTIONS])
    priors = np.repeat([1 - FOREGROUND_SHARE, FOREGROUND_SHARE], 2) / 2
    modes = rng.choice(4, 2 * length, p=priors)
    points, is_foreground = rng.normal(means[modes], SPREAD), modes >= 2
    densities = priors * np.exp(-np.square(points[:, None] - means).sum(axis=2) / (2 * SPREAD**2))
    bayes_is_right = (densities[:, 2:].sum(axis=1) > densities[:, :2].sum(axis=1)) == is_foreground
    kept = np.flatnonzero(bayes_is_right | (gap < SEPARABLE_FROM))[:length]
    angles = rng.uniform(0, 2 * np.pi, length)
    walk = stride * np.column_stack([np.cos(angles), np.sin(angles)]).cumsum(axis=0)
    return points[kept] + walk[np.arange(length) // duration], is_foreground[kept]


# Each method takes trials x length x 2 points, and says how novel each was, given those before it.


def against_the_past(novelty: Callable[[Doubles], Doubles], window: int, streams: Doubles) -> Doubles:
    """`novelty` takes the offsets from a point to each of the `window` before it."""
    times = range(1, streams.shape[1])
    later = [novelty(streams[:, max(0, time - window) : time] - streams[:, time, None]) for time in times]
    return np.column_stack([np.zeros(len(streams)), *later])


def distance_from_mean(offsets: Doubles) -> Doubles:
    return np.linalg.norm(offsets.mean(axis=1), axis=1)


def sparsity(offsets: Doubles) -> Doubles:
    return 1 - np.exp(-np.square(offsets).sum(axis=2) / (2 * KDE_BANDWIDTH**2)).mean(axis=1)


def mixture_of_gaussians(modes: int, streams: Doubles) -> Doubles:
    """Zivkovic's, as in the paper, with a trial for a pixel. Novelty is how many of a range of thresholds it passes."""
    frames = np.ascontiguousarray(streams.transpose(1, 0, 2)[:, None], np.float32)
    novelty = np.zeros(streams.shape[:2])
    for threshold in np.geomspace(2, 256, 8):
        mixture = cv2.createBackgroundSubtractorMOG2(len(frames), threshold, detectShadows=False)
        mixture.setNMixtures(modes)
        novelty += np.column_stack([mixture.apply(frame)[0] > 0 for frame in frames])
    return novelty


def kernel_learner(kind: Callable[[], ILK], streams: Doubles) -> Doubles:
    return -np.array([kind().learn(stream) for stream in streams])


METHODS: dict[str, Callable[[Doubles], Doubles]] = {
    "FD": partial(against_the_past, distance_from_mean, 1),
    "MF": partial(against_the_past, distance_from_mean, WINDOW),
    "MoG": partial(mixture_of_gaussians, 2),
    "MoG, 5 modes": partial(mixture_of_gaussians, 5),
    "KDE": partial(against_the_past, sparsity, WINDOW),
    "ILK": partial(kernel_learner, ILK),
    "SILK": partial(kernel_learner, SILK),
    "SILK, C 0.1": partial(kernel_learner, partial(SILK, C=0.1)),
}


def mistakes(trials: int, length: int, gap: float, *move: float) -> dict[str, Doubles]:
    """Each method's mean running count of mistakes, at the threshold that did best on as many separate trials."""
    rng = np.random.default_rng(0)
    drawn = [draw_stream(rng, length, gap, *move) for _ in range(2 * trials)]
    streams, truth = map(np.array, zip(*drawn, strict=True))
    wrong = {"no detector": truth[trials:]}
    for name, method in METHODS.items():
        novelty = method(streams)
        candidates = np.quantile(novelty[:trials], np.linspace(0.7, 1, 301))
        best = min(candidates, key=lambda level: np.count_nonzero((novelty[:trials] > level) != truth[:trials]))
        wrong[name] = (novelty[trials:] > best) != truth[trials:]
    return {name: flags.cumsum(axis=1).mean(axis=0) for name, flags in wrong.items()}


def figure_5(options: argparse.Namespace, path: Path) -> list[dict[str, str]]:
    trials, length = (20, 2000) if options.full else (1, 400)
    stationary = {f"stationary, gap {gap}": mistakes(trials, length, gap) for gap in GAPS}
    moving = {name: mistakes(trials, length, GAPS[0], *move) for name, move in MOVES.items()}
    figure = new_figure(14, 4.2)
    left, *others = figure.subplots(1, 3)
    times = np.arange(1, length + 1)
    for method in (*METHODS, "no detector"):
        style = "k:" if method == "no detector" else "-"
        left.plot(GAPS, [case[method][-1] for case in stationary.values()], style, marker=".", label=method)
        for axes, case in zip(others, moving.values(), strict=True):
            axes.plot(times[50:], (case[method] / times)[50:], style)
    left.set(title="stationary", xlabel="gap between the classes", ylabel=f"mistakes in {length} points")
    left.invert_xaxis()
    for axes, name in zip(others, moving, strict=True):
        axes.set(title=name, xlabel="points seen", ylabel="mistakes per point", ylim=(0, None))
    figure.legend(loc="outside right center")
    figure.savefig(path)
    return [
        {"stream": name, **{method: f"{running[-1]:.1f}" for method, running in case.items()}}
        for name, case in (stationary | moving).items()
    ]


def figure_10(options: argparse.Namespace, path: Path) -> list[dict[str, str]]:
    if options.sequence:
        title, footage = options.sequence.name, LabelledSequence.open(options.sequence).footage()
    else:
        scene = enumerate(islice(synthetic_scene(160, 90, walkers=8), 200))
        title, footage = "synthetic", ((frame, truth if time % 40 == 39 else None) for time, (frame, truth) in scene)
    methods = [Method.named(name) for name in ("SILK:preset=paper", "SILK-GC:preset=paper", "SILK", "SILK-GC")]
    results = score(methods, footage, with_curves=True)
    plot_curves(path, title, results)
    rows = []
    for name, (counts, curve) in results.items():
        points = [point.measures() for point in curve]
        false_rates, recalls = ([0, *(point[key] or 0 for point in points), 1] for key in ("FPR", "recall"))
        row = {
            "F": counts.measures()["F"] or 0,
            "best F": max(point["F"] or 0 for point in points),
            "area under ROC": np.diff(false_rates) @ np.add(recalls[1:], recalls[:-1]) / 2,
        }
        rows.append({"algorithm": name, **{key: f"{value:.3f}" for key, value in row.items()}})
    return rows


def frames_per_second(algorithm: str, slots: int, frames: list[NDArray[np.uint8]]) -> float:
    subtractor = clbgs.createBackgroundSubtractor(algorithm, preset="paper", bufferSize=slots)
    return len(frames) / median_seconds(lambda: [subtractor.apply(frame) for frame in frames], repeats=3)


def figure_12(options: argparse.Namespace, path: Path) -> list[dict[str, str]]:
    sizes = [(160, 120), (320, 240), (640, 480), (1280, 960)] if options.full else [(80, 60), (160, 120)]
    cases = list(product(("SILK", "SILK-GC"), (20, 50)))
    speeds: dict[str, list[float]] = {f"{algorithm}, {slots} slots": [] for algorithm, slots in cases}
    for size in sizes:
        frames = [frame for frame, _ in islice(synthetic_scene(*size), 100, 160 if options.full else 110)]
        for case, column in zip(cases, speeds.values(), strict=True):
            column.append(frames_per_second(*case, frames))
    labels = [f"{width}x{height}" for width, height in sizes]
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    for name, column in speeds.items():
        axes.plot(labels, column, marker="o", label=name)
    axes.set(title="Speed with the paper's constants", xlabel="frame size", ylabel="frames/s", yscale="log")
    axes.legend()
    figure.savefig(path)
    return [
        {"frames/s at": label, **{name: f"{column[index]:.0f}" for name, column in speeds.items()}}
        for index, label in enumerate(labels)
    ]


FIGURES = {5: figure_5, 10: figure_10, 12: figure_12}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", nargs="?", type=Path, help="for Figure 10, as clbgs eval reads; else synthetic")
    parser.add_argument("--figure", type=int, choices=FIGURES, action="append", help="only this one; may be repeated")
    parser.add_argument("--full", action="store_true", help="20 trials of 2,000 points, and frames up to 1280x960")
    parser.add_argument("--out", type=Path, default=Path(), help="folder for the plots")
    options = parser.parse_args()
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        for number in options.figure or FIGURES:
            path = options.out / f"cheng-figure-{number}.png"
            print(f"Figure {number}, drawn in {path}\n\n{format_table(FIGURES[number](options, path))}\n")
    except (clbgs.error, OSError) as failure:
        raise SystemExit(f"Error: {failure}") from None


if __name__ == "__main__":
    main()
