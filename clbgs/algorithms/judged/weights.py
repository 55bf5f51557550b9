"""Files of the judge's weights."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from clbgs.declarations.asilk import CUES, JUDGE, RESULTS
from clbgs.errors import FileError
from clbgs.stages.network import Network
from clbgs.support.arrays import Array

WEIGHTS = Path(__file__).with_name("judge.npz")


@cache
def shipped_judge() -> Network:
    with np.load(WEIGHTS) as weights:
        return Network(JUDGE, CUES, RESULTS, weights)


def read_weights(path: Path) -> dict[str, Array]:
    """They must have the names and shapes of the shipped ones."""
    with np.load(WEIGHTS) as shipped, suppress(BadZipFile, KeyError, TypeError, ValueError), path.open("rb") as file:
        given = np.lib.npyio.NpzFile(file)
        weights = {name: given[name] for name in shipped}
        if all(weights[name].shape == shipped[name].shape and np.isfinite(weights[name]).all() for name in shipped):
            return weights
    raise FileError(f"{path} does not hold weights of ASILK's judge, as clbgs train writes them")
