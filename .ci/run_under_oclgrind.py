"""Runs every kernel on Oclgrind, which reports races, bad accesses and uninitialised reads on standard error."""

import os
import subprocess
import sys
from itertools import islice

import numpy as np

from clbgs.algorithms import ALGORITHMS
from clbgs.evaluation.scenes import synthetic_scene
from clbgs.opencl.devices import describe
from clbgs.opencl.runtime import tuning_for

CHECKS = {
    "CLBGS_DEVICE": "oclgrind",
    "OCLGRIND_DATA_RACES": "1",
    # Oclgrind cannot interpret some instructions that its own optimiser and inliner emit.
    "PYOPENCL_BUILD_OPTIONS": "-cl-opt-disable -DINLINE=static -Wno-everything",
}
SETUPS = (
    {"OCLGRIND_MAX_WGSIZE": "64", "OCLGRIND_UNINITIALIZED": "1", "CLBGS_TUNING": "lanes=1,shared=0"},
    {"OCLGRIND_MAX_WGSIZE": "256", "OCLGRIND_UNINITIALIZED": "1", "CLBGS_TUNING": "lanes=1,shared=0"},
    # Oclgrind's check for uninitialised reads crashes on vector code.
    {"CLBGS_TUNING": "lanes=8,shared=0"},
    {"CLBGS_TUNING": "lanes=16,shared=0"},
)


def exercise(kind):
    # Wider than one region of the graph cut, and a multiple of no vector width.
    colour = np.array([frame for frame, _ in islice(synthetic_scene(37, 19, walkers=12), 60, 140, 16)])
    grey = colour[..., 1].astype(np.float32)
    grey[2, 3, 4] = np.nan
    some = np.indices(colour.shape[1:3]).sum(axis=0) % 7 > 0
    cases = [(colour, {"preset": preset}) for preset in kind.PRESETS if kind.NAME != "ILK"]
    for frames, settings in [(colour, {}), (grey, {}), *cases]:
        subtractor = kind(**settings)
        subtractor.applyBatch(frames[:3])
        subtractor.getBackgroundImage()
        subtractor.setBackgroundImage(frames[0])
        subtractor.apply(frames[3])
        subtractor.setROI(some)
        subtractor.apply(frames[4], knownForegroundMask=~some[::-1])
        if hasattr(subtractor, "getScoreImage"):
            subtractor.getScoreImage()
    print(f"{kind.NAME} on {describe(subtractor.device)}: {tuning_for(subtractor.device)}", flush=True)


def main(algorithms):
    for setup in SETUPS:
        command = [sys.executable, __file__, "--exercise", *algorithms]
        child = subprocess.run(command, env=os.environ | CHECKS | setup, stderr=subprocess.PIPE, text=True, check=False)
        if child.returncode or child.stderr:
            sys.exit(f"Oclgrind found faults with {setup}:\n{child.stderr[:4000]}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--exercise"]:
        for name in sys.argv[2:]:
            exercise(ALGORITHMS[name])
    else:
        main(sys.argv[1:] or list(ALGORITHMS))
