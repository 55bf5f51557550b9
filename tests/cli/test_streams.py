"""`clbgs run` and `clbgs events` on cameras and servers that hang up, lose data or send too fast."""

import json
import os
import signal
import threading
import time
from datetime import datetime
from itertools import count, pairwise
from pathlib import Path

import cv2
import pytest
from media import (
    MOG2,
    encoded,
    invoke,
    moving_square,
    number_in,
    passers_by,
    read_rows,
    read_video,
    refusal,
    run,
    start,
    wait_for,
)
from media import scratch_folder as scratch_folder
from servers import rtsp_camera, sending

from clbgs.video import frames, selection
from clbgs.video.selection import Selection
from clbgs.video.sources import packets, streams
from clbgs.video.sources.inputs import find_sources

FRAMES = moving_square(60)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """So that building kernels drops no frames."""
    monkeypatch.setattr(streams, "LATE_SECONDS", 600)


@pytest.mark.parametrize("seconds", [None, 600])
def test_a_camera_that_hangs_up_is_a_fault(seconds):
    with rtsp_camera(FRAMES, seconds=seconds) as port:
        assert "broke off" in refusal(f"rtsp://127.0.0.1:{port}/live", "--csv", "t.csv")
    assert len(read_rows("t.csv")) >= len(FRAMES) - 1


def test_a_recording_may_end():
    with rtsp_camera(FRAMES, seconds=6) as port:
        run(f"rtsp://127.0.0.1:{port}/live", "--csv", "t.csv")
    assert len(read_rows("t.csv")) >= len(FRAMES) - 1


def test_a_bare_connection_that_closes_is_a_fault():
    with sending([encoded(FRAMES, "mpegts")[:-3000]]) as port:
        assert "broke off" in refusal(f"tcp://127.0.0.1:{port}", "--csv", "t.csv")
    assert len(read_rows("t.csv")) > 40


def test_http_can_say_that_a_stream_without_a_length_has_ended():
    data = encoded(FRAMES, "mpegts")
    with sending([b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)], "Transfer-Encoding: chunked") as port:
        assert len(list(frames(f"http://127.0.0.1:{port}/a.ts"))) == 60


def test_inputs_that_wait_behind_a_live_one_are_mentioned():
    Path("a.ts").write_bytes(data := encoded(FRAMES, "mpegts"))
    with sending([b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)], "Transfer-Encoding: chunked") as port:
        assert invoke("events", *MOG2, f"http://127.0.0.1:{port}/a.ts", "a.ts").stderr.count("later inputs wait") == 1


def test_lost_packets_cost_no_other_frames_and_are_mentioned():
    data = encoded(FRAMES, "mpegts", options={"bf": "0", "crf": "10"})
    data = b"".join(data[place : place + 188] for place in range(0, len(data), 188) if place // 188 % 40 != 39)
    Path("lossy.ts").write_bytes(data)
    with sending([data], f"Content-Length: {len(data)}") as port:
        assert "was lost" in run(f"http://127.0.0.1:{port}/a.ts", "--csv", "t.csv").stderr
    assert len(read_rows("t.csv")) == len(read_video("lossy.ts")) > 50


def test_late_frames_are_dropped_and_counted_and_the_rest_have_their_time_of_arrival(monkeypatch):
    def parts():
        for frame in passers_by(200, ()):
            jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
            yield b"--a\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
        clock["is_held"].wait()

    clock = {"ahead": 0, "is_held": threading.Event()}
    monkeypatch.setattr(streams, "LATE_SECONDS", 2)
    monkeypatch.setattr(streams, "time", type("Clock", (), {"monotonic": lambda: time.monotonic() + clock["ahead"]}))
    read = []
    with sending(parts(), "Content-Type: multipart/x-mixed-replace;boundary=a") as port:
        (source,) = find_sources([f"http://127.0.0.1:{port}/video"])
        with pytest.raises(Exception, match="broke off"):
            for frame in source.frames():
                read.append(frame)
                clock["ahead"] += 1000 * (len(read) == 5)  # as if this frame took that long
                clock["is_held"].set()
    assert [(frame.number, frame.time < 500) for frame in read] == [(number_in(frame.pixels), True) for frame in read]
    assert len(read) + source.dropped == 200 > 10 * len(read)
    assert f"Dropped {source.dropped} frames" in source.remarks()[0]


@pytest.mark.parametrize(("delay", "resumes_at_a_key_frame"), [(3.5, False), (10, True)])
def test_frames_that_build_on_dropped_ones_are_whole(monkeypatch, delay, resumes_at_a_key_frame):
    read = []
    monkeypatch.setattr(streams, "LATE_SECONDS", 2)
    with rtsp_camera(passers_by(200, ())) as port:
        (source,) = find_sources([f"rtsp://127.0.0.1:{port}/live"])
        monkeypatch.setattr(streams, "time", type("Clock", (), {"monotonic": lambda: delay * (len(read) >= 5)}))
        monkeypatch.setattr(packets, "time", type("Clock", (), {"monotonic": lambda: 0}))
        with pytest.raises(Exception, match="broke off"):
            read.extend(source.frames())
    assert [frame.number for frame in read] == [number_in(frame.pixels) for frame in read]
    assert source.dropped == 200 - len(read) == pytest.approx(10 * (delay - 2), abs=16)
    assert read[5].picture.key_frame == resumes_at_a_key_frame


def test_the_pause_between_attempts_doubles_up_to_its_limit(monkeypatch):
    ticks, attempts = count(), []
    fake = {"monotonic": lambda: next(ticks) / 10, "sleep": lambda _: None, "time": time.time}
    monkeypatch.setattr(selection, "time", type("Clock", (), fake))
    with rtsp_camera(FRAMES) as port:
        (source,) = find_sources([f"rtsp://127.0.0.1:{port}/live"])
        reading, read = Selection().read_through_outages(source), source.frames
        monkeypatch.setattr(source, "frames", lambda first: attempts.append(next(ticks) / 10) or read(first))
        while next(reading) is not None:
            pass
    while len(attempts) < 8:
        assert next(reading) is None
    assert [round(b - a) for a, b in pairwise(attempts)] == [1, 2, 4, 8, 16, 30, 30]


def test_a_camera_that_was_never_there_fails_at_once():
    with rtsp_camera(FRAMES[:1]) as port:
        pass
    with pytest.raises(Exception, match="refused"):
        next(frames(f"rtsp://127.0.0.1:{port}/live"))
    with start(f"rtsp://127.0.0.1:{port}/live", name="events") as process:
        assert "refused" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_events_outlast_a_camera_that_is_stopped_and_started():
    def rows():
        return (
            [json.loads(line) for line in Path("e.jsonl").read_text().splitlines()] if Path("e.jsonl").exists() else []
        )

    stays, began = threading.Event(), datetime.now().astimezone()
    outputs = "--jsonl", "e.jsonl", "--clips", "clips", "--report", "r.html", "--ignore", "0,0,64,8"
    with rtsp_camera(passers_by(250, [240])) as port:
        process = start(f"rtsp://user:s3cret@127.0.0.1:{port}/live", *outputs, name="events")
        wait_for(lambda: rows() or process.poll() is not None)  # the outage ends the event
    try:
        stays.set()
        with rtsp_camera(passers_by(130, [80]), port, stays=stays):
            try:
                wait_for(lambda: len(rows()) == 2 or process.poll() is not None)  # written while the camera is on
                process.send_signal(signal.SIGINT)
                said = "".join(process.communicate())
            finally:
                stays.clear()
    finally:
        process.kill()
    first, second = rows()
    assert process.returncode == 130
    assert [(row["number"], row["complete"]) for row in (first, second)] == [(1, False), (2, True)]
    assert (first["firstFrame"], second["lastFrame"] - second["firstFrame"]) == (240, 19)
    assert second["start"] >= first["end"] + 8
    assert began < datetime.fromisoformat(first["startTime"])
    assert {*range(80, 100)} < set(map(number_in, read_video(second["clip"])))
    report = Path("r.html").read_text()
    assert "Trying again" in said and "was away" in report and "learned anew" not in report
    assert "s3cret" not in said + report + Path("e.jsonl").read_text() + first["clip"]
