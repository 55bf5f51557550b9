"""Prints a box round each moving object, as CSV: python boxes_from_contours.py [VIDEO] > boxes.csv"""

import sys

import cv2
from sample_video import sample_video

import clbgs

LEAST_SHARE_OF_FRAME = 0.001

capture = cv2.VideoCapture(sys.argv[1] if len(sys.argv) > 1 else sample_video())
if not capture.isOpened():
    sys.exit("Cannot open the video")
subtractor = clbgs.createBackgroundSubtractor()

print("frame,x,y,width,height")
number = 0
while (frame := capture.read()[1]) is not None:
    objects = cv2.inRange(subtractor.apply(frame), 255, 255)  # findContours would count shadows too
    for contour in cv2.findContours(objects, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(contour) >= LEAST_SHARE_OF_FRAME * objects.size:
            print(number, *cv2.boundingRect(contour), sep=",")
    number += 1
