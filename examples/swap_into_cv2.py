"""An ordinary OpenCV loop with one line changed: python swap_into_cv2.py [VIDEO]"""

import sys

import cv2
from sample_video import sample_video

import clbgs

capture = cv2.VideoCapture(sys.argv[1] if len(sys.argv) > 1 else sample_video())
if not capture.isOpened():
    sys.exit("Cannot open the video")
subtractor = clbgs.createBackgroundSubtractorMOG2()  # was cv2.createBackgroundSubtractorMOG2()

number = 0
while (frame := capture.read()[1]) is not None:
    mask = subtractor.apply(frame)
    if number % 25 == 0:
        print(f"frame {number}: {(mask == 255).mean():.1%} foreground, {(mask == 127).mean():.1%} shadow")
    number += 1
print(f"{number} frames on {subtractor.device.name}")
