"""One thread and one subtractor for each camera: python several_cameras.py [VIDEO ...]

Decoding and waiting for the device both release the GIL, so the threads really overlap.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
from sample_video import sample_video

import clbgs


def frames_of(source: str) -> Iterator[cv2.typing.MatLike]:
    capture = cv2.VideoCapture(source)
    if not capture.isOpened():
        raise OSError(f"Cannot open {source}")
    while (frame := capture.read()[1]) is not None:
        yield frame


def watch(source: str) -> str:
    masks = clbgs.createBackgroundSubtractor().stream(frames_of(source))
    moving = [(mask == 255).mean() > 0.002 for mask in masks]
    return f"{source}: motion in {sum(moving)} of {len(moving)} frames"


sources = sys.argv[1:] or [sample_video(seed) for seed in range(3)]
with ThreadPoolExecutor(len(sources)) as pool:
    print(*pool.map(watch, sources), sep="\n")
