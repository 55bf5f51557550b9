"""`clbgs events` and `clbgs.video.events`, from a file to rows, clips, a summary and a report."""

import base64
import csv
import json
import logging
import os
import re
import signal
import sys
from dataclasses import asdict
from fractions import Fraction
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import av
import cv2
import numpy as np
import pytest
from distributed import LocalCluster
from media import (
    MOG2,
    encoded,
    invoke,
    number_in,
    passers_by,
    read_rows,
    read_video,
    start,
    wait_for,
    with_hole,
    write_images,
    write_video,
)
from media import scratch_folder as scratch_folder

import clbgs

FRAMES = passers_by(170, [50, 120])
STEADY = {"sc_threshold": "0", "crf": "12"}
COLUMNS = "number,file,start,end,firstFrame,lastFrame,peakTime,peakArea,box,complete,clip"
BELOW_THE_NUMBERS = (0, 8, 64, 40)


def events(*arguments, status=0):
    return invoke("events", *MOG2, "--ignore", "0,0,64,8", *arguments, status=status)


def spans(*arguments):
    rows = map(json.loads, events(*arguments, "--jsonl", "-").stdout.splitlines())
    return [(row["firstFrame"], row["lastFrame"]) for row in rows]


def numbers_in(path):
    return list(map(number_in, read_video(path)))


@pytest.fixture
def door():
    Path("door.mp4").write_bytes(encoded(FRAMES, "mp4", options=STEADY))
    return "door.mp4"


def test_with_no_output_it_prints_a_table_and_writes_nothing(door):
    lines = [line.split() for line in events(door).stdout.splitlines()]
    assert lines[1:] == [
        ["1", "00:00:05.000", "00:00:07.000", "2.0", door],
        ["2", "00:00:12.000", "00:00:14.000", "2.0", door],
    ]
    assert list(Path().iterdir()) == [Path(door)]


def test_the_function_and_the_command_agree(door):
    found = list(clbgs.video.events(door, clbgs.createBackgroundSubtractorMOG2(), roi=BELOW_THE_NUMBERS))
    rows = [json.loads(line) for line in events(door, "--jsonl", "-", "--csv", "e.csv").stdout.splitlines()]
    assert rows == [{**asdict(event), "box": list(event.box), "clip": None} for event in found]
    assert [row["start"] for row in read_rows("e.csv")] == ["5.0", "12.0"]


def test_the_default_subtractor(door):
    assert [(event.start, event.end) for event in clbgs.video.events(door)] == [
        pytest.approx(span, abs=0.3) for span in ((5, 7), (12, 14))
    ]


def test_a_restart_is_reported_and_is_not_busy(door, monkeypatch):
    kind, seen = clbgs.BackgroundSubtractorMOG2, []
    detect = kind.detect

    def restarting(subtractor, image, rate, **named):
        seen.append(type(image))
        return detect(subtractor, image, 1 if len(seen) == 91 else rate, **named)

    monkeypatch.setattr(kind, "detect", restarting)
    assert spans(door, "--report", "r.html") == [(50, 69), (120, 139)]
    assert "learned anew at 00:00:09.000." in Page("r.html").text
    assert seen == [av.VideoFrame] * 170  # every frame, as the decoder gave it


def test_no_events_is_a_header_and_success(door):
    assert events(door, "--end", "0:04.5", "--csv", "-").stdout.splitlines() == [COLUMNS]


def test_options_reach_the_finder(door):
    assert spans(door, "--merge-gap", "00:00:06") == [(50, 139)]
    assert spans(door, "--start", "9") == [(120, 139)]
    assert spans(door, "--min-duration", 3) == spans(door, "--min-area", 0.2) == spans(door, "--max-area", 0.01) == []
    assert spans(door, "--roi", "0,40,64,8") == spans(door, "--ignore", "0,10 63,10 63,40 0,40") == []
    assert spans(door, "--roi", "0,40,64,8", "--roi", "0,20,8,8") == [(50, 52), (120, 122)]
    row = next(csv.DictReader(events(door, "--start-time", "2024-01-05T23:59:58Z", "--csv", "-").stdout.splitlines()))
    assert (row["startTime"], row["endTime"]) == ("2024-01-06T00:00:03.000+00:00", "2024-01-06T00:00:05.000+00:00")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--start", "5", "--end", "2"], "--end must be after --start"),
        (["--min-area", "2"], "--min-area must be"),
        (["--merge-gap", "soon"], "HH:MM:SS"),
        (["--roi", "1,2,3"], "X,Y,WIDTH,HEIGHT"),
        (["--csv", "-", "--jsonl", "-"], "Standard output"),
        (["--boxes"], "need --clips"),
        (["--jobs", "2"], "need --out"),
    ],
)
def test_a_mistake_in_the_options_is_status_2(arguments, words):
    assert words in events("door.mp4", *arguments, status=2).stderr


def test_regions_of_every_form(door):
    def count(**regions):
        return len(list(clbgs.video.events(door, clbgs.createBackgroundSubtractorMOG2(), end=9, **regions)))

    mask = np.zeros((48, 64), np.uint8)
    mask[:40] = 255
    assert (count(ignore=mask), count(ignore=[(0, 0, 30, 40), [(25, 0), (63, 0), (63, 40), (25, 40)]])) == (0, 0)
    assert count(roi=[mask > 0, (0, 40, 9, 8)], ignore=np.array([[0, 0, 64, 8]])) == 1
    for wrong in ((1, 2, 3), [(1, 2), (3, 4)], 7):
        with pytest.raises(clbgs.ParameterError):
            clbgs.video.events(door, roi=wrong)
    with pytest.raises(clbgs.FrameError, match="the frames are 64x48"):
        count(roi=mask[:9])


def test_rows_tell_inputs_of_the_same_name_apart():
    names = ["front/0800.mp4", "back/0800.mp4", "back/0900.mp4"]
    for name in map(Path, names):
        name.parent.mkdir(exist_ok=True)
        name.write_bytes(encoded(FRAMES[:70], "mp4", options=STEADY))
    events(*names, "--csv", "e.csv")
    assert [row["file"] for row in read_rows("e.csv")] == [*names[:2], "0900.mp4"]


def test_joined_files_share_a_model_a_clock_and_clips():
    for name, part in (("b.mp4", FRAMES[:60]), ("a.mp4", FRAMES[60:])):
        Path(name).write_bytes(encoded(part, "mp4", options=STEADY))
    events("b.mp4", "a.mp4", "--join", "--csv", "e.csv", "--clips", "clips")
    assert [(row["file"], row["start"], row["end"]) for row in read_rows("e.csv")] == [
        ("b.mp4", "5.0", "7.0"),
        ("a.mp4", "12.0", "14.0"),
    ]
    assert numbers_in("clips/b-0001.mp4") == [*range(35, 90)]


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("mp4", "libx264"), ("avi", "libx264"), ("h264", "libx264"), ("mpegts", "libx265"), ("matroska", "libx265")],
)
def test_a_clip_is_copied_from_the_key_frame_before(kind, codec):
    x265 = {"x265-params": "log-level=0:keyint=15:scenecut=0:crf=12"}
    Path("door").write_bytes(encoded(FRAMES[:110], kind, codec, STEADY if codec == "libx264" else x265))
    events("door", "--clips", "clips", "--start", 3.2)
    clip, whole = (list(clbgs.video.frames(name)) for name in ("clips/door-0001.mp4", "door"))
    assert 60 <= len(clip) <= 64
    np.testing.assert_array_equal([frame.image for frame in clip[:60]], [frame.image for frame in whole[30:90]])
    assert [frame.time for frame in clip[:60]] == pytest.approx(np.arange(60) / 10)


def test_a_clip_does_not_reach_back_over_a_pause_in_the_recording():
    ticks = [number + 36_000 * (number >= 45) for number in range(100)]
    Path("night.mkv").write_bytes(encoded(FRAMES[:100], "matroska", options=STEADY, ticks=ticks))
    events("night.mkv", "--clips", ".")
    clip = list(clbgs.video.frames("night-0001.mp4"))
    assert (number_in(clip[0].image), clip[-1].time) == (45, pytest.approx(4.4, abs=0.35))


def test_a_phone_videos_boxes_and_clips_are_upright():
    write_video("phone.mp4", np.rot90(FRAMES[:100], -1, (1, 2)), "libx264", "yuv420p", rotation=90)
    events("phone.mp4", "--clips", ".", "--csv", "e.csv")
    assert json.loads(read_rows("e.csv")[0]["box"]) == pytest.approx([2, 20, 57, 12], abs=8)
    assert {*range(35, 90)} <= set(numbers_in("phone-0001.mp4"))


def test_exact_clips_have_their_padding_and_may_overlap(door):
    events(door, "--clips", "clips", "--exact", "--before", 1, "--after", 4.5)
    assert numbers_in("clips/door-0001.mp4") == [*range(40, 115)]
    assert numbers_in("clips/door-0002.mp4") == [*range(110, 170)]
    assert "door-0001.mp4 already exists. Pass --overwrite" in events(door, "--clips", "clips", status=1).stderr


def test_images_of_odd_size_give_clips_with_boxes_that_any_player_takes():
    events(write_images("in", FRAMES[:110, :47]), "--fps", 10, "--clips", ".", "--boxes")
    with av.open("in-0001.mp4") as container:
        assert container.streams.video[0].codec_context.format.name == "yuv420p"
    yellowness = (read_video("in-0001.mp4")[:, 12:] @ (-2, 1, 1)).max(axis=(1, 2))
    assert (yellowness[:15] < 120).all() and (yellowness[22:35] > 120).all()


@pytest.mark.parametrize(("name", "codec", "rate"), [("a.mp4", "aac", 44100), ("a.mov", "pcm_mulaw", 8000)])
def test_sound_keeps_step_with_the_picture(door, name, codec, rate):
    seconds = np.arange(17 * rate) / rate
    beeps = np.sin(2000 * seconds) * ((seconds % 7 >= 5) & (seconds % 7 < 5.3))  # as each event starts
    with av.open(name, "w") as container, av.open(door) as silent:
        video = container.add_stream_from_template(silent.streams.video[0])
        audio = container.add_stream(codec, rate, layout="mono")
        packets = [packet for packet in silent.demux() if packet.size]
        for index, (packet, part) in enumerate(zip(packets, np.split(beeps, 170), strict=True)):
            sound = av.AudioFrame.from_ndarray((20_000 * part[None]).astype(np.int16), "s16", "mono")
            sound.sample_rate, sound.pts, sound.time_base = rate, index * len(part), Fraction(1, rate)
            packet.stream = video
            container.mux([packet, *audio.encode(sound)])
        container.mux(audio.encode())
    events(name, "--clips", ".", "--summary", "all.mp4")
    events(door, name, "--summary", "silent_first.mp4")
    onsets_in = {"a-0001.mp4": [2], "a-0002.mp4": [1.5], "all.mp4": [1.5, 7], "silent_first.mp4": [12.5, 18]}
    for output, expected in onsets_in.items():
        with av.open(output) as container:
            loud = [part.time for part in container.decode(audio=0) if np.abs(part.to_ndarray()).max() > 0.1]
        onsets = [time for before, time in zip([-9, *loud], loud, strict=False) if time - before > 1]
        assert onsets == pytest.approx(expected, abs=0.07)


def test_a_summary_shows_no_frame_twice(door):
    write_video("yard.mkv", np.repeat(np.repeat(FRAMES[:100], 2, axis=1), 2, axis=2))
    events(door, "yard.mkv", "--summary", "s.mp4", "--before", 3, "--after", 2.5)
    assert numbers_in("s.mp4") == [*range(20, 165), *range(20, 95)]
    with av.open("s.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(np.arange(220) / 10)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(os.name != "posix", reason="needs a name with < and >")
def test_a_report_works_offline_and_names_stay_text(door):
    name = '<script>é #1 50%&amp;".mp4'
    Path(door).rename(name)
    Path("empty.mp4").write_bytes(encoded(FRAMES[:20], "mp4"))
    Path("holed.mp4").write_bytes(with_hole(encoded(FRAMES[:49], "mp4", options=STEADY), 17, 20))
    result = events(name, "empty.mp4", "holed.mp4", "gone.mp4", "--report", "out/r.html", "--clips", "clips", status=1)
    page = Page("out/r.html")
    assert result.stderr.count("Error:") == 2
    for words in (name, "without events\nempty.mp4", "damaged near frame", "gone.mp4", "mergeGap"):
        assert words in page.text
    assert "script" not in {tag for tag, _ in page.tags}
    links = {unquote(link["href"]) for tag, link in page.tags if tag == "a" and link["href"][0] != "#"}
    assert links == {f"../clips/{name[:-4]}-000{number}.mp4" for number in (1, 2)}
    assert all(Path("out", link).is_file() for link in links)
    pictures = [
        re.fullmatch("data:image/jpeg;base64,(.*)", image["src"])[1] for tag, image in page.tags if tag == "img"
    ]
    for picture, first in zip(pictures, (50, 120), strict=True):
        pixels = cv2.imdecode(np.frombuffer(base64.b64decode(picture), np.uint8), cv2.IMREAD_COLOR)
        assert first <= number_in(cv2.resize(pixels, (64, 48))) < first + 20
        assert (pixels @ (-2, 1, 1) > 300).sum() > 200  # a yellow box


@pytest.mark.skipif(sys.platform != "linux", reason="needs a name that is not UTF-8")
def test_a_name_that_is_not_utf_8_is_printed_with_escapes():
    name = os.fsdecode(b"caf\xe9.mp4")
    Path(name).write_bytes(encoded(FRAMES[:70], "mp4", options=STEADY))
    assert "caf\\udce9.mp4" in invoke("run", *MOG2, name, "--frames", "0-3", "--csv", f"{name}.csv").stdout
    assert "caf\\udce9.mp4" in events(name, "--clips", ".", "--report", "r.html").stdout
    assert ("a", {"href": "caf%E9-0001.mp4"}) in Page("r.html").tags


def test_an_archive_gives_each_input_a_folder_and_skips_the_finished(door):
    Path("empty.mp4").write_bytes(encoded(FRAMES[:20], "mp4"))
    arguments = door, "empty.mp4", "--out", "out", "--csv", "e.csv", "--summary", "s.mp4", "--clips", "clips"
    assert "door.mp4: 2 events in 170 frames" in events(*arguments).stdout
    assert [Path(row["clip"]).is_file() for row in read_rows("out/door/e.csv")] == [True, True]
    assert "2 skipped" in events(*arguments).stdout


def test_a_cluster_finds_the_same_events(door, request):
    request.addfinalizer(lambda: logging.disable(logging.NOTSET))  # the command switches it off for its process
    local = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        outputs = "--csv", "e.csv", "--clips", "clips", "--report", "r.html"
        events(door, "--roi", "0,8 63,8 63,47 0,47", *outputs, "--out", "out", "--scheduler", cluster.scheduler_address)
    rows = read_rows("out/door/e.csv")
    assert [(row["start"], Path(row["clip"]).is_file()) for row in rows] == [("5.0", True), ("12.0", True)]
    assert "door-0002.mp4" in Page("out/door/r.html").text


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_a_full_disk_keeps_the_events_so_far(door):
    import resource

    events(door, "--clips", "whole")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        result = events(door, "--clips", "clips", "--csv", "e.csv", status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write clips/door-0001.mp4: File too large" in result.stderr
    assert read_rows("e.csv")[0]["start"] == "5.0"


@pytest.mark.skipif(os.name != "posix", reason="needs pipes")
def test_ctrl_c_keeps_every_event_and_its_clip():
    os.mkfifo("door.mkv")
    outputs = "--csv", "e.csv", "--clips", "clips", "--report", "r.html", "--ignore", "0,0,64,8"
    with start("door.mkv", *outputs, name="events") as process, Path("door.mkv").open("wb", buffering=0) as pipe:
        pipe.write(Path(write_video("whole.mkv", FRAMES[:138], options={"live": "1"})).read_bytes())
        wait_for(lambda: Path("clips/door-0001.mp4").exists() and any(Path("clips").glob(".*")))
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert [(row["firstFrame"], row["complete"]) for row in read_rows("e.csv")] == [("50", "True"), ("120", "False")]
    assert 122 in numbers_in("clips/door-0002.mp4")
    assert "2 events" in Page("r.html").text
