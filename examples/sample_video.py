"""Makes a short synthetic video for the other examples, for when they are given none."""

import atexit
import shutil
import tempfile
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from clbgs.evaluation.scenes import synthetic_scene

SIZE = 320, 180


def sample_video(seed: int = 0, *, thermal: bool = False) -> str:
    """The path of a temporary file of people crossing a square: colour, or 16-bit counts near 8,000."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    path = str(Path(folder, "sample.mkv"))
    grey_16 = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    writer = cv2.VideoWriter(
        path, cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), 25, SIZE, grey_16 if thermal else []
    )
    for frame, people in islice(synthetic_scene(*SIZE, seed=seed), 200):
        writer.write((7500 + 4.0 * frame[..., 1] + 6.0 * people).astype(np.uint16) if thermal else frame)
    writer.release()
    return path
