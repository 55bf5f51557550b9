"""Files as people have them give the same result as clean ones."""

import platform
import re
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from media import (
    encoded,
    masks_of,
    moving_square,
    read_masks,
    read_rows,
    read_video,
    refusal,
    run,
    with_hole,
    write_images,
    write_video,
)
from media import scratch_folder as scratch_folder
from numpy.testing import assert_array_equal

import clbgs
from clbgs.video.sources.inputs import find_sources

FRAMES = moving_square()


def masks_from(*arguments):
    run(*arguments, "--masks", "masks.mkv", "--overwrite")
    return read_masks("masks.mkv")


def assert_as_a_capture_loop(masks, name):
    """PyAV and cv2 each bring an FFmpeg. That the two turn YUV into the same BGR is known only for x86-64."""
    is_exact = name.endswith(".mkv") or platform.machine() in ("x86_64", "AMD64")
    assert (masks == masks_of(read_video(name))).mean() >= (1 if is_exact else 0.95)


@pytest.mark.parametrize(
    ("name", "codec", "layout", "size"),
    [
        ("a.mkv", "ffv1", "bgr0", (91, 161)),
        ("tiny.mkv", "ffv1", "bgr0", (3, 11)),
        ("a.avi", "mpeg4", "yuv420p", (90, 160)),
        ("a.mp4", "libx264", "yuv420p", (48, 64)),
        ("a.ts", "libx264", "yuv420p", (48, 64)),
        ("a.h264", "libx264", "yuv420p", (48, 64)),
        ("a.flv", "flv", "yuv420p", (48, 64)),
        ("grey.mkv", "ffv1", "gray", (48, 64)),
    ],
)
def test_a_video_gives_the_masks_of_a_capture_loop(name, codec, layout, size):
    write_video(name, moving_square(size=size), codec, layout)
    masks = masks_from(name)
    assert masks.shape == (24, *size)
    assert_as_a_capture_loop(masks, name)


@pytest.mark.parametrize("name", ["Café 100%d [1].MKV", "ab:12.mkv", "0", "me@home.mkv"])
def test_a_file_name_is_taken_literally(name):
    shutil.move(write_video("clean.mkv", FRAMES), name)
    run(name, "--masks", "é %03d/out:é 5%d.mkv")
    assert_array_equal(read_masks(shutil.copy("é %03d/out:é 5%d.mkv", "copy.mkv")), masks_of(FRAMES))


@pytest.mark.parametrize("given", ["{}", "{}/frame*.png", "{}/frame%d.png", "expanded by the shell"])
def test_images_are_read_in_natural_order_without_strays(given):
    folder = Path(write_images("día [1] 50%d", FRAMES, "frame{}.PNG"))
    (folder / "frame3.PNG").rename(folder / "frame3.png")
    names = sorted(folder.iterdir())
    for stray in ("Thumbs.db", "._frame1.PNG", "notes.txt", "ROI.bmp"):
        (folder / stray).write_text("not a frame")
    if given == "{}/frame%d.png":
        folder = folder.rename("plain")
    assert_array_equal(masks_from(*([given.format(folder)] if "{}" in given else names)), masks_of(FRAMES))


def test_images_that_are_left_out_are_mentioned_and_a_tie_is_refused():
    write_images("in", FRAMES)
    write_images("in", FRAMES[:1], "frame{} - Copy.png")
    assert "frame0 - Copy.png" in run("in", "--csv", "a.csv").stderr
    write_images("in", FRAMES, "gt{}.png")
    assert "several series" in refusal("in", "--csv", "b.csv")


def test_grey_and_alpha_images_mix_with_colour_ones():
    grey = FRAMES[..., 0]
    kinds = [[g, np.dstack([g] * 3), np.dstack([g, g, g, np.full_like(g, 9)])][n % 3] for n, g in enumerate(grey)]
    assert_array_equal(masks_from(write_images("in", kinds)), masks_of(np.stack([grey] * 3, axis=-1)))


def test_a_tiff_stack_is_read_page_by_page():
    cv2.imwritemulti("stack.tif", list(FRAMES))
    assert_array_equal(masks_from("stack.tif"), masks_of(FRAMES))
    content = Path("stack.tif").read_bytes()
    Path("stack.tif").write_bytes(content[: len(content) * 2 // 3 - 500])
    assert "cut short" in refusal("stack.tif", "--masks", "cut.mkv")
    assert_array_equal(read_masks("cut.mkv")[:12], masks_of(FRAMES[:12]))


def test_16_bit_images_that_fill_their_range_need_no_option():
    assert_array_equal(masks_from(write_images("in", FRAMES.astype(np.uint16) * 257)), masks_of(FRAMES))


@pytest.mark.parametrize("write", [write_images, lambda name, frames: write_video(name, frames, layout="gray16le")])
def test_narrow_16_bit_data_ask_for_a_value_range(write):
    thermal = FRAMES[..., 0].astype(np.uint16) * 4 + 8000
    thermal[:, 0, 0] = 65535  # a hot pixel
    write("in.mkv", thermal)
    low, high = re.search(r"--value-range (\S+) (\S+)", refusal("in.mkv", "--masks", "masks.mkv")).groups()
    assert 7000 < float(low) < 8080 < 8680 < float(high) < 10_000
    assert not Path("masks.mkv").exists()
    masks = masks_from("in.mkv", "--value-range", 8000, 9020, "--background", "back.png", "--overlay", "over.mp4")
    assert_array_equal(masks[:, 1:], masks_of(np.stack([FRAMES[..., 0]] * 3, axis=-1))[:, 1:])
    assert np.abs(cv2.imread("back.png", cv2.IMREAD_UNCHANGED)[1:20, :, 0] - thermal[0, 1:20].astype(int)).max() <= 8
    assert read_video("over.mp4")[5].mean() == pytest.approx(FRAMES[5, ..., 0].mean(), abs=5)


@pytest.mark.parametrize(("name", "codec", "layout"), [("a.mkv", "ffv1", "bgr0"), ("a.mp4", "libx264", "yuv420p")])
def test_a_variable_frame_rate_keeps_each_frame_and_its_time(name, codec, layout):
    times = [0, *np.cumsum([33, 40, 500, 17] * 6).tolist()][:24]
    write_video(name, FRAMES, codec, layout, milliseconds=times)
    assert_as_a_capture_loop(masks_from(name, "--csv", "a.csv", "--overlay", "over.mp4"), name)
    assert [round(1000 * float(row["time"])) for row in read_rows("a.csv")] == times
    for output in ("masks.mkv", "over.mp4"):
        with av.open(output) as container:
            assert [round(1000 * frame.time) for frame in container.decode(video=0)] == times


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phone_video_is_turned_upright(turns):
    write_video("a.mov", np.rot90(FRAMES, -turns, (1, 2)), "png", "rgb24", rotation=90 * turns)
    assert_array_equal(read_video("a.mov"), FRAMES)
    assert_array_equal(masks_from("a.mov"), masks_of(FRAMES))


def test_sound_that_outlasts_the_picture_is_not_truncation():
    with av.open("a.mkv", "w") as container, av.open(write_video("silent.mkv", FRAMES)) as silent:
        video = container.add_stream_from_template(silent.streams.video[0])
        audio = container.add_stream("flac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 5), np.int16), "s16", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux([*audio.encode(sound), *audio.encode()])
        for packet in filter(lambda packet: packet.size, silent.demux()):
            packet.stream = video
            container.mux(packet)
    assert_array_equal(masks_from("a.mkv"), masks_of(FRAMES))


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_temporal_roi_from_windows_learns_from_the_start(encoding):
    Path("temporalROI.txt").write_bytes("14 20\r\n".encode(encoding))
    video, images = write_video("a.mkv", FRAMES), write_images("input", FRAMES, "in{:06}.png", first=1)
    assert_array_equal(masks_from(video, "--temporal-roi", "temporalROI.txt"), masks_of(FRAMES)[14:21])
    assert_array_equal(masks_from(images, "--temporal-roi", "temporalROI.txt"), masks_of(FRAMES)[13:20])


def test_a_camera_is_read_until_the_last_frame_asked_for(monkeypatch):
    video, capture, opened = write_video("a.mkv", FRAMES), cv2.VideoCapture, []
    with monkeypatch.context() as patch:
        patch.setattr(cv2, "VideoCapture", lambda index: opened.append(index) or capture(video))
        run("2", "--frames", "0-19", "--masks", "masks.mkv")
        assert "camera 2: it stopped sending frames" in refusal("2", "--masks", "all.mkv")
        patch.setattr(cv2, "VideoCapture", lambda index: capture())
        assert "no such camera" in refusal("2", "--masks", "none.mkv")
    assert opened == [2, 2]
    assert_array_equal(read_masks("masks.mkv"), masks_of(FRAMES[:20]))
    assert_array_equal(read_masks("all.mkv"), masks_of(FRAMES))


def test_a_video_whose_size_changes_names_the_frame_and_both_sizes():
    Path("a.h264").write_bytes(encoded(FRAMES, "h264") + encoded(moving_square(size=(90, 160)), "h264"))
    assert "Frame 24 of a.h264 is 160x90 uint8, but the frames before it are 64x48" in refusal("a.h264", "--csv", "t")


def test_damage_inside_a_range_is_reported():
    Path("a.mp4").write_bytes(with_hole(encoded(moving_square(60), "mp4"), 28, 31))
    run("a.mp4", "--frames", "0-9", "--csv", "sound.csv")
    assert "damaged near frame 2" in refusal("a.mp4", "--frames", "0-40", "--csv", "t.csv")


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_grey_video_has_the_range_that_it_states(bits):
    write_video("a.mkv", FRAMES[..., 0].astype(np.uint16) << (bits - 8), layout=f"gray{bits}le")
    assert (masks_from("a.mkv", "--save-model", "model")[12, 20:28, 24:34] == 255).all()
    assert clbgs.loadModel("model").valueRange == (0, 2**bits - 1)


def test_each_video_that_a_pattern_matches_is_an_input_beside_its_thumbnail():
    write_images("card", FRAMES[:1], "thumbnail.jpg")
    Path("card/notes.txt").touch()
    Path("card/c.MOD").touch()
    for name in "ab":
        write_video(f"card/{name}.mkv", FRAMES)
    assert [source.name for source in find_sources(["card/*"])] == ["a.mkv", "b.mkv", "c.MOD", "thumbnail.jpg"]
    assert "Left out the videos" in run("card", "--csv", "t.csv").stderr


def test_tags_that_are_not_utf_8_do_no_harm():
    content = Path(write_video("clean.avi", FRAMES)).read_bytes()
    assert b"Lavf" in content
    Path("latin.avi").write_bytes(content.replace(b"Lavf", b"Caf\xe9"))
    run("latin.avi", "--masks", "m.mkv")
    assert_array_equal(read_masks("m.mkv"), masks_of(FRAMES))
