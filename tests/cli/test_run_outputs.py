"""What `clbgs run` and `clbgs demo` write, and the options that shape it."""

import json
import threading
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from media import (
    encoded,
    invoke,
    masks_of,
    moving_square,
    read_masks,
    read_rows,
    read_video,
    refusal,
    run,
    write_images,
    write_video,
)
from media import scratch_folder as scratch_folder
from numpy.testing import assert_array_equal

import clbgs
from clbgs.algorithms import DEFAULT_ALGORITHM
from clbgs.cli.parameter_options import flag_for
from clbgs.cli.run import command
from clbgs.video.threads import Consumer, Producer

FRAMES = moving_square(size=(45, 61))


@pytest.fixture
def video():
    return write_video("in.mkv", FRAMES)


def test_every_output_at_once(video):
    result = run(
        video, "--masks=m.avi", "--overlay=o.mp4", "--background=b.png", "--csv=t.csv", "--jsonl=t.jsonl", "--stats"
    )
    assert result.stderr == ""  # no progress bar off a terminal
    assert all(stage in result.stdout for stage in ("decode", "subtract", "write overlay", "of its slowest stage"))
    assert_array_equal(read_masks("m.avi"), masks_of(FRAMES))
    overlay = read_video("o.mp4").astype(int)
    assert overlay.shape == FRAMES.shape
    assert np.abs(overlay[12, 22:26, 26:32] - (125, 125, 252)).max() < 40
    assert np.abs(cv2.imread("b.png")[:20] - FRAMES[0, :20].astype(int)).max() <= 2
    rows = [json.loads(line) for line in Path("t.jsonl").read_text().splitlines()]
    square = {"foreground": pytest.approx(80 / 45 / 61, abs=1e-8), "objects": 1, "boxes": [[24, 20, 10, 8]]}
    square |= {"areas": [80], "centroids": [[28.5, 23.5]]}
    assert rows[12] == {"frame": 12, "time": 1.2, "file": "in.mkv", **square}
    assert rows[0]["foreground"] == rows[5]["objects"] == 0  # MOG2's first mask is all shadow
    assert read_rows("t.csv") == [{name: str(value) for name, value in row.items()} for row in rows]
    assert len(list(Path().iterdir())) == 6


def test_the_smallest_object_that_the_mask_shows_is_listed():
    frames = FRAMES[:14].copy()
    frames[12, 2:6, 40:44] = frames[12, 40, 3] = 255
    run(write_video("small.mkv", frames), "--jsonl", "all.jsonl")
    run("small.mkv", "--jsonl", "large.jsonl", "--smallest-object", 17)
    everything, large = (json.loads(Path(name).read_text().splitlines()[12]) for name in ("all.jsonl", "large.jsonl"))
    assert (everything["areas"], large["areas"]) == ([16, 80, 1], [80])


@pytest.mark.parametrize("name", ["overpass=north.csv", "12:30@door.csv"])
def test_an_output_may_look_like_a_password(video, name):
    run(video, "--csv", name)
    assert len(read_rows(name)) == 24


def test_a_slash_makes_a_folder_of_any_name(video):
    run(video, "--masks", "masks_2024.01.05/")
    assert len(list(Path("masks_2024.01.05").glob("*.png"))) == 24


def test_frames_after_a_night_play_at_their_own_pace():
    times = [100 * number + 8 * 3600_000 * (number >= 12) for number in range(24)]
    run(write_video("night.mkv", FRAMES, milliseconds=times), "--overlay", "o.mp4", "--masks", "m.mkv")
    with av.open("o.mp4") as overlay, av.open("m.mkv") as masks:
        steps = np.diff([frame.time for frame in overlay.decode(video=0)])
        assert [round(1000 * frame.time) for frame in masks.decode(video=0)] == times
    assert steps == pytest.approx([0.1] * 11 + [1] + [0.1] * 11, abs=1e-3)


def test_outputs_keep_the_shape_of_pixels():
    Path("wide.mp4").write_bytes(encoded(moving_square(), "mp4", sample_aspect_ratio=Fraction(2)))
    run("wide.mp4", "--overlay", "o.mp4", "--masks", "m.mkv")
    for name in ("o.mp4", "m.mkv"):
        with av.open(name) as container:
            assert container.streams.video[0].sample_aspect_ratio == 2


def test_png_masks_are_named_after_their_frames(video):
    run(video, "--masks", "numbered", "--frames", "3-")
    run(write_images("images", FRAMES, "shot {}.bmp"), "--masks", "named")
    assert len(list(Path("numbered").iterdir())) == 21
    assert_array_equal([cv2.imread(f"numbered/{n:06}.png", -1) for n in range(3, 24)], masks_of(FRAMES[3:]))
    assert_array_equal([cv2.imread(f"named/shot {n}.png", -1) for n in range(24)], masks_of(FRAMES))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1.mkv", "'=1+1.mkv"),
        ("@a.mkv", "'@a.mkv"),
        ("-a.mkv", "'-a.mkv"),
        ("1.e5", "'1.e5"),
        ("007", "'007"),
        ('é,".mkv', 'é,".mkv'),
        ("007.mp4", "007.mp4"),
    ],
)
def test_file_names_stay_text_in_a_spreadsheet(video, name, cell):
    Path(video).rename(name)
    run(f"./{name}", "--csv", "t.csv", "--jsonl", "t.jsonl", "--frames", "0-0")
    assert read_rows("t.csv")[0]["file"] == cell
    assert json.loads(Path("t.jsonl").read_text())["file"] == name


def test_the_default_algorithm(video):
    invoke("run", video, "--masks", "m.mkv")
    assert_array_equal(read_masks("m.mkv"), masks_of(FRAMES, DEFAULT_ALGORITHM))


def test_each_parameter_has_an_option_of_its_own(kind):
    flags = [flag for option in command.params for flag in option.opts]
    assert all(flags.count(flag_for(name)) == 1 for name in kind.PARAMETERS.keys() - {"pixelFormat", "isParallel"})


def test_parameters_reach_the_algorithm(video):
    run(video, "--var-threshold", "0.5", "--no-detect-shadows", "--history", "9", "--save-model", "m")
    assert repr(clbgs.loadModel("m")) == "BackgroundSubtractorMOG2(history=9, varThreshold=0.5, detectShadows=False)"
    run(video, "-a", "silk", "--preset", "paper", "--c", "0.5", "--save-model", "m", "--overwrite")
    assert repr(clbgs.loadModel("m")) == repr(clbgs.createBackgroundSubtractorSILK(preset="paper", C=0.5))
    assert "MOG2 has no --sigma" in refusal(video, "--sigma", "3", "--csv", "t.csv")
    assert "history must be" in refusal(video, "--history", 10**10, "--csv", "t.csv")


def test_a_region_of_interest_as_numbers_or_a_picture(video):
    watched = np.zeros(FRAMES.shape[1:3], np.uint8)
    watched[10:25, 30:50] = 255
    cv2.imwrite("roi.jpg", watched)
    for roi in ("30,10,20,15", "roi.jpg"):
        run(video, "--roi", roi, "--masks", "m.mkv", "--overwrite")
        assert_array_equal(read_masks("m.mkv"), masks_of(FRAMES) & watched)
    assert "the frames are 61x45" in refusal(video, "--roi", "30,10,40,15", "--csv", "t.csv")


def test_a_resumed_model_goes_on_where_it_stopped(video):
    run(video, "--frames", "0-14", "--save-model", "model")
    run(video, "--frames", "15-", "--load-model", "model", "--save-model", "model", "--overwrite", "--masks", "m.mkv")
    assert_array_equal(read_masks("m.mkv"), masks_of(FRAMES)[15:])
    resume = ("--load-model", "model", "--csv", "t.csv")
    assert "is a model of 61x45" in refusal(write_video("other.mkv", moving_square()), *resume)
    assert "would discard" in refusal(video, *resume, "--n-mixtures", "3")
    assert "is a MOG2 model" in refusal(video, *resume, "-a", "KNN")


def test_a_stalled_writer_holds_up_the_reader():
    """Memory stays flat because the queues are bounded."""
    produced, consumed, backlog, stalled = [], [], [], threading.Event()

    def produce():
        for number in range(1, 200):
            produced.append(number)
            backlog.append(len(produced) - len(consumed))
            yield number

    def consume(number):
        stalled.wait(0.3 if number == 1 else 0)
        consumed.append(number)

    reader, writer = Producer(produce(), lambda: False), Consumer(consume)
    for number in reader:
        writer.put(number)
    writer.close()
    assert consumed == list(range(1, 200))
    assert max(backlog) < 24


def test_the_demo_can_be_run_twice():
    invoke("demo", "--frames", 3, "--algorithm", "MOG2")
    output = invoke("demo", "--frames", 30, "--algorithm", "MOG2").stdout
    assert "Device: " in output
    assert output.count("frames/s") == 2
    assert len(list(Path("clbgs-demo").iterdir())) == 3
    picture, video = cv2.imread("clbgs-demo/comparison.png"), read_video("clbgs-demo/comparison.mp4")
    assert video.shape == (30, *picture.shape)
    _, theirs, ours = np.split(picture[48:, 8:], 3, axis=1)
    assert (ours == 255).any()
    assert (ours == theirs).mean() > 0.999
    with av.open("clbgs-demo/comparison.mp4") as container:
        assert container.streams.video[0].codec_context.format.name == "yuv420p"
    assert "30 frames" in run("clbgs-demo/scene.mp4", "--csv", "t.csv").stdout


def test_older_masks_in_a_folder_stay_and_are_counted(video):
    assert run(video, "--masks", "masks", "--frames", "0-8", "--background", "masks/still.png").stderr == ""
    note = run(video, "--masks", "masks", "--frames", "0-3", "--overwrite").stderr
    assert note == "This run did not write 6 of the PNGs in masks.\n"
    assert len(list(Path("masks").iterdir())) == 10
