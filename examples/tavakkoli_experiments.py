"""Redoes Tables 1 and 2 and Figures 3 and 4 of Tavakkoli et al. (2008), against the batch solver.

The paper's "C = 0.1" can be read in two ways, so there are two batch solvers: one has 0.1 as the box, like the
incremental learner, and one rejects a share of 0.1, which is a box of 1 / (0.1 n). The paper does not give its data
sets; these have the shapes that it names. Needs matplotlib.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from clbgs.learners import SVDD

SIGMA, C = 5.0, 0.1
SIZES = (100, 200, 500, 1000)
TRAINERS = {
    "incremental": lambda points: incremental(points),
    "one pair step": lambda points: incremental(points, iterations=1),
    "batch, box 0.1": lambda points: SVDD(sigma=SIGMA, C=C).fit(points),
    "batch, reject 0.1": lambda points: SVDD(sigma=SIGMA, C=1 / (C * len(points))).fit(points),
}
# Colour, line and support vectors' marker.
DRAWN = {
    "incremental": ("tab:red", "--", "*"),
    "batch, box 0.1": ("black", "-", "+"),
    "batch, reject 0.1": ("tab:green", ":", "x"),
}
PRINTED_SECONDS = {"paper: incremental": (0.66, 1.19, 2.19, 4.20), "paper: canonical": (1.00, 8.57, 149.03, 1697.2)}
PRINTED_VECTORS = {"paper: incremental": (12, 14, 16, 19), "paper: canonical": (14, 67, 57, 106)}


def incremental(points, iterations=None):
    learner = SVDD(sigma=SIGMA, C=C, iterations=iterations)
    learner.learn(points)
    return learner


def banana(rng, count):
    angles = rng.uniform(np.pi / 8, 11 * np.pi / 8, count)
    return 5 * np.column_stack([np.sin(angles), np.cos(angles)]) + rng.normal(size=(count, 2))


def normal(rng, count):
    return rng.normal(0, (3, 2), (count, 2))


def egg(rng, count):
    """Uniform in an oval that is wider at one end."""
    radii, angles = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
    along, across = radii * np.cos(angles), radii * np.sin(angles)
    return np.column_stack([7 * along, 5 * across * (1 - 0.35 * along)])


def print_table(title, columns, form):
    print(f"\n{title}\n\n| points | " + " | ".join(columns) + " |\n" + "|---" * (1 + len(columns)) + "|")
    for size, row in zip(SIZES, zip(*columns.values(), strict=True), strict=True):
        print(f"| {size} | " + " | ".join(format(value, form) for value in row) + " |")


def measure(rng, size):
    """For each trainer: seconds, support vectors, and the share of test points labelled as the batch optimum does."""
    training, test = banana(rng, size), banana(rng, 2000)
    expected = TRAINERS["batch, box 0.1"](training).contains(test)
    results = []
    for train in TRAINERS.values():
        start = time.perf_counter()
        model = train(training)
        results.append((time.perf_counter() - start, len(model.weights), np.mean(model.contains(test) == expected)))
    return results


def print_tables(rng, repeats):
    results = np.mean([[measure(rng, size) for size in SIZES] for _ in range(repeats)], axis=0)
    seconds, vectors, agreement = (dict(zip(TRAINERS, values, strict=True)) for values in results.T)
    print(f"Banana sets, sigma {SIGMA:g}; means of {repeats} draws.")
    print_table("Table 1: training time in seconds", seconds | PRINTED_SECONDS, ".3f")
    print_table("Table 2: support vectors", vectors | PRINTED_VECTORS, ".1f")
    del agreement["batch, box 0.1"]
    print_table("Test points labelled as by the batch optimum with box 0.1", agreement, ".1%")


def draw_boundaries(axes, title, training):
    """Returns the models that it drew."""
    models = {name: TRAINERS[name](training) for name in DRAWN}
    grid = np.stack(np.meshgrid(*np.linspace(training.min(axis=0) - 2, training.max(axis=0) + 2, 120).T), axis=-1)
    axes.scatter(*training.T, s=5, color="tab:blue", alpha=0.5, label="training points")
    for name, (colour, line, marker) in DRAWN.items():
        scores = models[name].score(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        axes.contour(grid[..., 0], grid[..., 1], scores, levels=[0], colors=colour, linestyles=line)
        vectors = models[name].supportVectors
        axes.scatter(
            *vectors.T,
            color=colour,
            marker=marker,
            s=110 if marker == "*" else 30,
            label=f"{name}: {len(vectors)} vectors",
        )
    axes.set(title=title, aspect="equal")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=2, fontsize="small")
    return models


def draw_roc(axes, models, targets, outliers):
    print("\nFigure 3(b)\n\n| trainer | area under the ROC | targets accepted | outliers accepted |\n|---|---|---|---|")
    for name, (colour, line, marker) in DRAWN.items():
        target_scores, outlier_scores = models[name].score(targets), models[name].score(outliers)
        # Each outlier's score is a threshold.
        hits = np.mean(target_scores > np.sort(outlier_scores)[::-1, None], axis=1)
        axes.plot(np.linspace(0, 1, len(hits)), hits, line, color=colour, label=f"{name}: area {hits.mean():.3f}")
        accepted_targets, accepted_outliers = np.mean(target_scores >= 0), np.mean(outlier_scores >= 0)
        axes.scatter(accepted_outliers, accepted_targets, color=colour, marker=marker, s=90)
        print(f"| {name} | {hits.mean():.3f} | {accepted_targets:.1%} | {accepted_outliers:.1%} |")
    axes.set(title="(b) ROC; a marker is the sphere itself", xlabel="outliers accepted", ylabel="targets accepted")
    axes.legend(loc="lower right")


def figure_3(rng):
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    models = draw_boundaries(left, "(a) Banana", banana(rng, 500))
    targets = banana(rng, 2000)
    draw_roc(right, models, targets, outliers=rng.uniform(targets.min(axis=0), targets.max(axis=0), targets.shape))
    return figure


def figure_4(rng):
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    for axes, (title, draw) in zip(figure.subplots(1, 2), {"(a) Egg": egg, "(b) Normal": normal}.items(), strict=True):
        draw_boundaries(axes, title, draw(rng, 500))
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path(), help="folder for the figures")
    parser.add_argument("--repeats", type=int, default=2, help="data sets drawn for each row of the tables")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    options.output.mkdir(parents=True, exist_ok=True)
    print_tables(np.random.default_rng(0), options.repeats)
    for number, draw in (3, figure_3), (4, figure_4):
        path = options.output / f"tavakkoli_figure_{number}.png"
        draw(np.random.default_rng(number)).savefig(path, bbox_inches="tight")
        print(f"\nWrote {path}")


if __name__ == "__main__":
    main()
