"""Compares the energy of SILK-GC's masks with the minimum that PyMaxflow finds. It needs OpenCV and PyMaxflow."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np

import clbgs
from clbgs.cli.tables import format_table
from clbgs.evaluation.datasets import Footage, find_sequences
from clbgs.evaluation.scenes import synthetic_scene
from clbgs.reference.graph_cut import CutProblem
from clbgs.stages.graph_cut import STRONGEST_EDGE

EVERY = 25
SETTINGS = {
    "default": {},
    "paper, exact": {"preset": "paper", "iterations": 0},
    "paper, 10 + 10": {"preset": "paper"},
}


def energies(footage: Footage) -> dict[str, list[tuple[float, float]]]:
    """The mask's energy and the minimum, in the kernels' integer units, on one frame in EVERY."""
    subtractors = {name: clbgs.createBackgroundSubtractorSILKGC(**given) for name, given in SETTINGS.items()}
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in SETTINGS}
    for number, (frame, _) in enumerate(footage, 1):
        for name, cut in subtractors.items():
            mask = cut.apply(frame)
            if number % EVERY == 0:
                bounds = (cut.thresholdLow, cut.thresholdHigh), (cut.lambdaLow, cut.lambdaHigh)
                problem = CutProblem.of_frame(np.float64(cut.getScoreImage()), np.float64(frame), *bounds)
                problem = problem.rounded(STRONGEST_EDGE / cut.lambdaHigh)
                found[name].append((problem.energy(mask > 0), problem.cut_exactly()[0]))
    return found


def summary(name: str, pairs: list[tuple[float, float]]) -> dict[str, str]:
    ours, least = np.array(pairs).T
    excess = (ours - least) / np.maximum(least, 1)
    return {
        "settings": name,
        "frames": str(len(pairs)),
        "at the minimum": str(np.count_nonzero(ours == least)),
        "median excess": f"{np.median(excess):.4%}",
        "worst excess": f"{excess.max():.4%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="as clbgs eval reads; synthetic if none is given")
    try:
        videos = [sequence.footage() for sequence in find_sequences(parser.parse_args().folders).values()]
        found = [energies(video) for video in videos or [islice(synthetic_scene(160, 90, walkers=8), 200)]]
    except clbgs.error as failure:
        raise SystemExit(f"Error: {failure}") from None
    pairs = {name: [pair for video in found for pair in video[name]] for name in SETTINGS}
    if not pairs["default"]:
        raise SystemExit(f"Error: no sequence has {EVERY} frames")
    print(format_table([summary(*entry) for entry in pairs.items()]))


if __name__ == "__main__":
    main()
