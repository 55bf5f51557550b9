"""What each part of ASILK contributes, and how its constants do on a sequence that they were not chosen on.

python -m clbgs.evaluation.asilk_study FOLDER...
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from clbgs.algorithms.asilk import BackgroundSubtractorASILK, Step
from clbgs.evaluation.accuracy import score
from clbgs.evaluation.datasets import LabelledSequence, find_sequences
from clbgs.evaluation.methods import Method

Changes = Mapping[str, Any]
Scores = dict[str, dict[str, float]]
"""F by sequence, then by variant."""

_NEVER = 1e9
WITHOUT: dict[str, Changes] = {
    "nothing": {},
    "gain": {"least_jump": _NEVER, "gain_rate": 0.0},
    "restarts": {"patience": 0},
    "ghosts": {"ghost_ratio": _NEVER, "relit_share": _NEVER, "least_outline": -_NEVER},
    "hole filling": {"hole_novelty": _NEVER},
    "flicker": {"restless": _NEVER},
    "trim": {"trim": 0.0},
    "slow zone": {"zone_share": 1.0},
    "hysteresis": {"hysteresis": 0.0},
    "cheap shade": {"darkest_shade": 1.0},
}
# Each default lies between its two rivals.
RIVALS = {
    "threshold": (5.5, 9.0),
    "hysteresis": (2.0, 4.0),
    "least_spread": (2.7, 4.2),
    "relative_spread": (0.04, 0.065),
    "ghost_ratio": (1.15, 1.5),
    "restless": (0.14, 0.28),
    "trim": (0.35, 0.65),
}


def measure(sequence: LabelledSequence, variants: Mapping[str, Changes]) -> dict[str, float]:
    methods = [
        Method(name, type("Variant", (BackgroundSubtractorASILK,), {"CONSTANTS": Step(**changes)}))
        for name, changes in variants.items()
    ]
    return {name: result.counts.measures()["F"] or 0.0 for name, result in score(methods, sequence.footage()).items()}


def chosen_without(left_out: str, scores: Scores) -> Changes:
    """For each constant, the rival that beats the default on the other sequences, if one does."""
    others = [row for name, row in scores.items() if name != left_out]
    changes = {}
    for constant, values in RIVALS.items():
        means = {value: fmean(row[f"{constant}={value}"] for row in others) for value in values}
        best = max(means, key=means.__getitem__)
        if means[best] > fmean(row["nothing"] for row in others):
            changes[constant] = best
    return changes


def main(folders: list[Path]) -> None:
    sequences = find_sequences(folders)
    rivals = {f"{constant}={value}": {constant: value} for constant, values in RIVALS.items() for value in values}
    scores = {name: measure(sequence, {**WITHOUT, **rivals}) for name, sequence in sequences.items()}
    for name, sequence in sequences.items() if len(sequences) > 1 else ():
        scores[name] |= measure(sequence, {"left out": chosen_without(name, scores)})
    print(f"{'':24}", *(f"{name[:9]:9}" for name in sequences), "mean")
    for variant in next(iter(scores.values())):
        row = [scores[name][variant] for name in sequences]
        print(f"{'without ' * (variant in WITHOUT) + variant:24}", *(f"{f:<9.3f}" for f in [*row, fmean(row)]))


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
