"""What the benchmark feeds and reports. Its times are not judged."""

import json
from collections import Counter
from itertools import count, repeat
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from clbgs import BackgroundSubtractor
from clbgs.cli import bench
from clbgs.evaluation.contenders import JOBS
from clbgs.evaluation.workloads import CONVERSIONS, PIXEL_KINDS, Workload

cv2 = pytest.importorskip("cv2")
BRIEFLY = ("--size", "32x24", "--warm-up", "1", "--blocks", "1")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("clbgs.evaluation.bandwidth._BYTES", 2**20)
    monkeypatch.setattr(bench, "let_cv2_use", lambda device: None)
    monkeypatch.setattr(cv2.ocl, "useOpenCL", lambda: False)
    monkeypatch.setitem(bench._SCENES, "quiet", {"width": 64, "height": 48})


def run(*arguments):
    result = CliRunner().invoke(bench.command, [*BRIEFLY, *arguments], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize(
    ("option", "names"), [("interface", list(JOBS)), ("pixels", list(PIXEL_KINDS))], ids=["interfaces", "pixels"]
)
def test_each_interface_and_kind_of_pixel_gets_a_row_beside_cv2(option, names):
    rows = json.loads(run("-a", "mog2", f"--{option}", ",".join(names), "--json"))["speed"]
    assert [(row[option], list(row["times_as_fast_as"])) for row in rows] == [(name, ["cv2 MOG2"]) for name in names]


def test_every_camera_takes_every_frame_and_the_rate_counts_them_all(monkeypatch):
    fed, apply = [], BackgroundSubtractor.apply
    monkeypatch.setattr(BackgroundSubtractor, "apply", lambda self, frame: (fed.append(id(self)), apply(self, frame)))
    monkeypatch.setattr("clbgs.evaluation.benchmark.time", SimpleNamespace(perf_counter=count().__next__))
    (row,) = json.loads(run("-a", "mog2", "--cameras", "3", "--json"))["speed"]
    assert (list(Counter(fed).values()), row["frames_per_second"]) == ([2 * 16] * 3, pytest.approx(3 * 16))


def test_the_profile_names_each_launch_and_counts_it_per_frame():
    one, batch = json.loads(run("-a", "mog2", "--profile", "--interface", "apply,batch", "--json"))["profile"]
    assert (one["launches"], batch["launches"]) == ({"subtract": 1}, {"subtract": 1 / 16})
    table = run("-a", "mog2", "--profile", "--interface", "detect")
    assert all(f"| {part}" in table for part in ("subtract", "find_objects", "all launches", "the host's thread"))


@pytest.mark.parametrize("pixels", CONVERSIONS)
def test_cv2s_conversion_gives_back_the_footage(pixels):
    picture = np.kron(np.random.default_rng(0).integers(30, 220, (3, 4, 3)), np.ones((2, 2, 1))).astype(np.uint8)
    frame = next(Workload("", lambda: repeat(picture), (8, 6), pixels).blocks())[0]
    np.testing.assert_allclose(cv2.cvtColor(frame, getattr(cv2, CONVERSIONS[pixels])), picture.astype(int), atol=3)
