"""Carries the model from one run to the next, in camera.clbgs: python save_and_resume.py [VIDEO]

Run it twice. The second run needs no time to learn the scene.
"""

import sys
from pathlib import Path

import cv2
from sample_video import sample_video

import clbgs

MODEL = Path("camera.clbgs")

capture = cv2.VideoCapture(sys.argv[1] if len(sys.argv) > 1 else sample_video())
if not capture.isOpened():
    sys.exit("Cannot open the video")
subtractor = clbgs.loadModel(MODEL) if MODEL.exists() else clbgs.createBackgroundSubtractorMOG2()
print("Starting afresh" if subtractor.empty() else f"Resuming from {MODEL}")

try:
    print(f"Flagged in the first frame: {(subtractor.apply(capture.read()[1]) != 0).mean():.1%}")
    while (frame := capture.read()[1]) is not None:
        subtractor.apply(frame)
finally:  # also after Ctrl-C
    subtractor.saveModel(MODEL)
    print(f"Saved {MODEL}")
