"""A fault gives one line that names the cause, and loses nothing."""

import os
import re
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from media import (
    masks_of,
    moving_square,
    read_masks,
    read_rows,
    read_video,
    refusal,
    run,
    start,
    wait_for,
    write_images,
    write_video,
)
from media import scratch_folder as scratch_folder
from numpy.testing import assert_array_equal
from processes import output_of

import clbgs
from clbgs.video.sources import source, streams
from clbgs.video.sources.addresses import is_address, printable

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
FRAMES = moving_square(60)


def cut(path, share=0.8):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(share * len(content))])
    return path


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.mp4", "No such file"),
        ("missing/*.png", "No such file"),
        ("empty.mp4", "not a video"),
        ("notes.txt", "no video"),
        ("no index.mp4", "cut short"),
        ("strange.avi", "no decoder"),
        ("folder", "no images"),
        ("x" * 300, "too long"),
    ],
)
def test_an_unreadable_input_leaves_earlier_outputs_alone(name, cause):
    Path("empty.mp4").touch()
    Path("folder").mkdir()
    Path("notes.txt").write_text("Some words.\n" * 200)
    cut(write_video("no index.mp4", FRAMES[:9], "mpeg4", "yuv420p"))
    strange = Path(write_video("strange.avi", FRAMES[:9]))
    strange.write_bytes(strange.read_bytes().replace(b"FFV1", b"QQQQ"))
    Path("m.mkv").write_text("earlier")
    before = everything()
    line = refusal(name, "--masks", "m.mkv", "--csv", "t.csv", "--overwrite")
    assert name in line
    assert cause in line
    assert everything() == before


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "ffv1", {}),
        ("a.avi", "mpeg4", {}),
        ("a.mp4", "mpeg4", {"movflags": "faststart"}),
        ("a.flv", "flv", {}),
    ],
)
def test_a_truncated_video_fails_and_keeps_what_could_be_read(name, codec, options):
    run(write_video(name, FRAMES, codec, "yuv420p", options=options), "--masks", "whole.mkv")
    assert "cut short" in refusal(cut(name), "--masks", "m.mkv", "--save-model", "model")
    masks = read_masks("m.mkv")
    assert 10 < len(masks) < 60
    assert_array_equal(masks[:-1], read_masks("whole.mkv")[: len(masks) - 1])  # the last may be half a frame
    assert not clbgs.loadModel("model").empty()


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_truncated_image_fails_in_one_line_and_keeps_an_earlier_output(suffix, capfd):
    write_images("in", FRAMES, "{}." + suffix)
    run("in", "--masks", "m.mkv")
    cut(f"in/30.{suffix}")
    line = refusal("in", "--masks", "m.mkv", "--overwrite")
    assert f"30.{suffix}" in line
    assert "m.partial.mkv holds 59 frames" in line
    assert capfd.readouterr().err == ""
    assert len(read_masks("m.mkv")) == 60
    assert_array_equal(read_masks("m.partial.mkv")[:30], read_masks("m.mkv")[:30])


def test_an_image_of_another_size_is_named():
    write_images("in", [*FRAMES[:5], FRAMES[5, :9]])
    assert "frame5.png is 64x9" in refusal("in", "--masks", "m.mkv")


def test_a_missing_encoder_is_named(monkeypatch):
    monkeypatch.setattr(av, "codecs_available", av.codecs_available - {"libx264"})
    assert "libx264" in refusal(write_video("in.mkv", FRAMES), "--overlay", "o.mp4")


def test_outputs_are_replaced_on_request_and_inputs_never():
    run(write_video("in.mkv", FRAMES), "--masks", "m.mkv", "--save-model", "model")
    write_images("images", FRAMES[:3])
    Path("link.mkv").symlink_to("in.mkv")
    os.link("in.mkv", "hard.mkv")
    before = everything()
    assert "--overwrite" in refusal("in.mkv", "--masks", "m.mkv")
    assert "--overwrite" in refusal("in.mkv", "--masks", "images")
    assert "lossless" in refusal("in.mkv", "--masks", "m.mp4")
    assert "Two outputs" in refusal("in.mkv", "--masks", "a.mkv", "--overlay", "images/../a.mkv")
    assert "no frames in the range" in refusal("in.mkv", "--masks", "m.mkv", "--frames", "60-", "--overwrite")
    for arguments in (
        ["in.mkv", "--masks", "in.mkv"],
        ["in.mkv", "--overlay", "link.mkv"],
        ["in.mkv", "--csv", "hard.mkv"],
        ["in.mkv", "--load-model", "model", "--csv", "model"],
        ["in.mkv", "--roi", "images/frame0.png", "--background", "images/frame0.png"],
        ["images", "--masks", "images"],
        ["images/*.png", "--background", "images/frame1.png"],
    ):
        assert "is an input" in refusal(*arguments, "--overwrite")
    assert everything() == before


@posix_only
@pytest.mark.parametrize(("option", "name"), [("--masks", "m.mkv"), ("--overlay", "o.mp4")])
def test_a_full_disk_keeps_the_old_output_and_the_new_frames(option, name):
    import resource

    noise = np.random.default_rng(0).integers(0, 256, (700, 48, 64, 3), np.uint8)
    sensitive = ("--var-threshold", 700)
    run(write_video("in.mkv", noise), option, name, *sensitive)
    earlier = Path(name).read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))  # writes past it really fail
    try:
        line = refusal("in.mkv", option, name, *sensitive, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"Cannot write {name}: File too large" in line
    assert Path(name).read_bytes() == earlier
    assert_array_equal(read_video(name.replace(".", ".partial."))[:200], read_video(name)[:200])
    assert len(everything()) == 3


@posix_only
def test_a_full_disk_says_what_each_output_holds_and_leaves_whole_rows():
    import resource

    video = write_video("in.mkv", np.random.default_rng(0).integers(0, 256, (300, 24, 32, 3), np.uint8))
    run(video, "--frames", "0-1", "--csv", "warm.csv")  # the limit would also meet the kernels' cache
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        line = refusal(video, "--var-threshold", 700, "--csv", "t.csv", "--masks", "m.mkv", "--overlay", "o.mp4")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("t.csv").read_bytes().endswith(b'"\r\n')
    assert f"t.csv holds {len(read_rows('t.csv'))} rows" in line
    for name in ("m.mkv", "o.mp4"):
        assert f"{name} holds {len(read_video(name))} frame" in line


def test_running_out_of_memory_is_one_line(monkeypatch):
    monkeypatch.setattr(source, "to_pixels", lambda _: np.empty(2**60, np.uint8))
    assert "not enough memory" in refusal(write_video("in.mkv", FRAMES), "--masks", "m.mkv")


@posix_only
def test_ctrl_c_during_the_imports_is_quiet():
    Path("numpy.py").write_text("import os, signal, time; os.kill(os.getpid(), signal.SIGINT); time.sleep(60)")
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # tests that run in the background ignore it
    with start("in.mkv", "--csv", "t.csv", preexec_fn=listen) as process:
        assert (process.communicate(), process.returncode) == (("", ""), 130)


@pytest.fixture
def server():
    """Serves FRAMES to user:s3cret. Only /live states their length; /stall goes silent after them."""
    content, released = Path(write_video("served.nut", FRAMES)).read_bytes(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != "Basic dXNlcjpzM2NyZXQ=":
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
                return
            self.send_response(200)
            if self.path.startswith("/live"):
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
            if self.path.startswith("/stall"):
                released.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{http.server_port}"
        released.set()
        http.shutdown()


def test_a_stream_is_read_and_its_password_goes_nowhere(server, capfd, monkeypatch):
    address = f"http://user:s3cret@{server}/live?pwd=s3cret"
    said = run(address, "--masks", "m.mkv", "--csv", "t.csv", "--jsonl", "t.jsonl", "--save-model", "model").output
    assert_array_equal(read_masks("m.mkv"), masks_of(FRAMES))
    said += refusal(address.replace("user", "nobody"), "--csv", "u.csv") + refusal(address, "--out", "archive")
    said += refusal(address.replace("live", "endless"), "--masks", "broken.mkv")
    assert_array_equal(read_masks("broken.mkv"), masks_of(FRAMES))
    for option in ("--masks", "--frames", "--roi", "--history", "--device", "--algorithm", "--load-model"):
        said += run("served.nut", option, address, status=2).output
    monkeypatch.setattr(streams, "NETWORK_TIMEOUT", 1)
    said += refusal(address.replace("live", "stall"), "--masks", "stalled.mkv")
    assert len(read_masks("stalled.mkv")) > 50
    assert all(words in said for words in (server, "401", "broke off", "nothing arrived"))
    assert "s3cret" not in said + "".join(capfd.readouterr())
    assert not any(b"s3cret" in bytes(path) + content for path, content in everything().items())


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:se@cret@camera:554/live", "rtsp://camera:554/..."),
        ("rtsp://camera/user=admin_password=secret_channel=1", "rtsp://camera/..."),
        ("http://[::1]?pwd=secret", "http://[::1]/..."),
        ("rtsp://admin:12/secret@camera/live", "the URL"),
        ("http://camera/?pwd=a@secret", "the URL"),
        ("rtsp://admin:secret", "the URL"),
        ("camera/video.cgi?user=a&pwd=secret", "the URL"),
        ("rtsp:/admin:secret@camera", "the URL"),
        ("admin:secret@camera/live", "the URL"),
    ],
)
def test_only_the_host_of_an_address_is_shown(address, shown):
    assert is_address(address)
    assert printable(address) == shown


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_playable_outputs_and_the_model_that_goes_with_them(server, number):
    outputs = ("--masks", "masks", "--overlay", "o.mp4", "--csv", "t.csv", "--save-model", "model")
    with start(f"http://user:s3cret@{server}/stall", *outputs) as process:
        wait_for(lambda: len(list(Path().glob("masks/0*.png"))) > 10 or process.poll() is not None)
        process.send_signal(number)
        errors = process.communicate()[1]
    rows = read_rows("t.csv")
    assert (process.returncode, errors.splitlines()[-1]) == (130, f"Stopped after frame {rows[-1]['frame']}.")
    assert len(read_video("o.mp4")) == len(list(Path("masks").iterdir())) == len(rows) > 10
    straight, resumed = clbgs.createBackgroundSubtractorMOG2(), clbgs.loadModel("model")
    straight.applyBatch(FRAMES[[int(row["frame"]) for row in rows]])  # a slow start drops some
    assert_array_equal(resumed.applyBatch(FRAMES[::-1]), straight.applyBatch(FRAMES[::-1]))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_with_no_display_is_one_line(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    cause = "headless" if re.search(r"GUI:\s+NONE", cv2.getBuildInformation()) else "no display"
    assert cause in refusal(write_video("in.mkv", FRAMES), "--show")


@pytest.mark.parametrize(("missing", "extra"), [("cv2", "[opencv]"), ("av", "[video]")])
def test_without_a_library_the_commands_name_its_extra(missing, extra):
    program = f"import sys; sys.modules['{missing}'] = None; from clbgs.cli import main; main()"
    for arguments in (["demo"], ["run", "in.mkv", "--masks", "m.mkv"], ["events", "in.mkv", "--report", "r.html"]):
        result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
        assert result.returncode == 1
        assert extra in result.stderr
        assert len(result.stderr.splitlines()) == 1


def test_images_need_no_pyav_and_subtractors_do_not_import_it():
    write_images("in", FRAMES[:3])
    program = """
        import sys, clbgs
        assert "av" not in sys.modules
        sys.modules["av"] = sys.modules["tifffile"] = None
        from clbgs.cli import main
        main(["run", "in", "-a", "MOG2", "--masks", "masks", "--csv", "t.csv"])
    """
    assert "3 frames" in output_of(program)
