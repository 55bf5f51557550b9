"""Writes the files that tests/models/ lacks for the current format version: python tests/stored_models.py

Files of a released version are never rewritten, since they stand for what users have on disk.
"""

from pathlib import Path

import numpy as np
from contract import scene

from clbgs.algorithms import ALGORITHMS
from clbgs.storage import FORMAT_VERSION

FOLDER = Path(__file__).with_name("models")


def path_of(kind, version):
    return FOLDER / f"{kind.NAME.lower()}-v{version}.clbgs"


def write_missing():
    FOLDER.mkdir(exist_ok=True)
    for kind in ALGORITHMS.values():
        path = path_of(kind, FORMAT_VERSION)
        if not path.exists():
            side = 4 if kind.NAME == "ILK" else 16  # ILK keeps over a kilobyte for each pixel
            subtractor = kind()
            subtractor.setROI(np.ones((side, side)))
            subtractor.applyBatch(scene(200)[:, :side, :side])
            subtractor.saveModel(path)
            print(path)


if __name__ == "__main__":
    write_missing()
