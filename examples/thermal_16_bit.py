"""Finds warm bodies in a thermal camera's raw 16-bit counts: python thermal_16_bit.py [VIDEO [LOW HIGH]]

LOW and HIGH are the counts that stand for black and white. A narrower range finds fainter objects.
"""

import sys

import cv2
from sample_video import sample_video

import clbgs

path = sys.argv[1] if len(sys.argv) > 1 else sample_video(thermal=True)
low, high = map(float, sys.argv[2:] or (7000, 11_000))

capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_CONVERT_RGB, 0])  # or cv2 would reduce it to 8 bits
if not capture.isOpened():
    sys.exit("Cannot open the video")
subtractor = clbgs.createBackgroundSubtractor(valueRange=(low, high))

number = 0
while (counts := capture.read()[1]) is not None:
    if counts.dtype != "uint16":
        sys.exit(f"{path} is not 16-bit grey video")
    warm = subtractor.apply(counts) == 255
    if number % 25 == 0 and warm.any():
        excess = counts[warm].mean() - subtractor.getBackgroundImage()[warm].mean()
        print(f"frame {number}: {warm.sum()} pixels, {excess:+.0f} counts from the background")
    number += 1
