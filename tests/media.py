"""Writes footage as files, runs commands on it, and reads their outputs back with cv2."""

import csv
import subprocess
import sys
import time
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import clbgs
from clbgs.cli import main

MOG2 = ("--algorithm", "MOG2")


def moving_square(length=24, size=(48, 64), seed=0):
    """A 10x8 bright square that appears at frame 12, at x = 2 * frame and y = 20."""
    rng = np.random.default_rng(seed)
    frames = rng.integers(20, 170, (*size, 3)) + rng.integers(0, 3, (length, *size, 3))
    for number in range(12, length):
        left = 2 * number % (size[1] - 10)
        frames[number, 20:28, left : left + 10] = 250
    return frames.astype(np.uint8)


def write_video(path, frames, codec="ffv1", layout="bgr0", *, milliseconds=None, rotation=0, options=None):
    with av.open(str(Path(path).absolute()), "w", container_options=options or {}) as container:
        stream = container.add_stream(codec, 10)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], layout
        if milliseconds:
            context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "bgr24" if pixels.ndim == 3 else layout)
            if milliseconds:
                picture.pts, picture.time_base = milliseconds[number], Fraction(1, 1000)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def write_images(folder, frames, name="frame{}.png", first=0):
    Path(folder).mkdir(exist_ok=True)
    for number, pixels in enumerate(frames, first):
        Path(folder, name.format(number)).write_bytes(cv2.imencode(Path(name).suffix, pixels)[1])
    return folder


def read_video(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return np.array(frames)


def read_masks(path):
    return read_video(path)[..., 0]


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def masks_of(frames, name="MOG2", length=None, **parameters):
    subtractor = clbgs.createBackgroundSubtractor(name, **parameters)
    return np.array([subtractor.apply(frame) for frame in islice(frames, length)])


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(*arguments, status=0):
    """`clbgs run` in this process, with MOG2, whose kernels the other tests have built."""
    return invoke("run", *MOG2, *arguments, status=status)


def refusal(*arguments):
    """The one line that a run fails with."""
    (line,) = run(*arguments, status=1).stderr.splitlines()
    return line


def start(*arguments, **how):
    """`clbgs run` as a process of its own."""
    command = [sys.executable, "-m", "clbgs", "run", *MOG2, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how)


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Acts in every test file that imports it."""
    monkeypatch.chdir(tmp_path)
