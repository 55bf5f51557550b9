"""Every frame that a video holds, at its own time, and a fault if any is missing."""

import io
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from media import encoded, moving_square, packet_places, with_hole
from media import scratch_folder as scratch_folder
from numpy.testing import assert_allclose, assert_array_equal

import clbgs
from clbgs.video import frames
from clbgs.video.sources.clock import Clock
from clbgs.video.sources.inputs import find_sources
from clbgs.video.sources.videos import Video

FRAMES = moving_square(60)
TENTHS = np.arange(60) / 10
MJPEG = {"codec": "mjpeg", "pix_fmt": "yuvj420p"}


def saved(data, name="video"):
    Path(name).write_bytes(data)
    return name


def times_of(*arguments, **options):
    return [frame.time for frame in frames(*arguments, **options)]


def read_damaged(name, message, **options):
    read = []
    with pytest.raises(clbgs.FileError, match=message):
        read.extend(frames(name, **options))
    return read


@pytest.mark.parametrize(
    ("kind", "codec", "options"),
    [
        *((kind, "libx264", {"bf": "3"}) for kind in ("avi", "asf", "mp4", "matroska", "mpegts", "flv", "h264")),
        *((kind, "libx265", {}) for kind in ("mp4", "mpegts", "hevc")),
        *((kind, "mpeg4", {"bf": "2"}) for kind in ("avi", "matroska")),
        ("mpeg", "mpeg2video", {"bf": "2"}),
        ("asf", "wmv2", {}),
        ("webm", "libvpx", {}),
    ],
)
def test_reordered_frames_keep_their_times(kind, codec, options):
    assert_allclose(times_of(saved(encoded(FRAMES, kind, codec, options))), TENTHS, atol=1e-6)


@pytest.mark.parametrize("rate", [Fraction(25, 2), 12, 120])
def test_a_raw_stream_has_the_rate_that_it_states(rate):
    assert times_of(saved(encoded(FRAMES[:9], "h264", rate=rate)))[-1] == pytest.approx(8 / rate)


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([5, 6, 7, 20, 21], [0, 1, 2, 15, 16]),  # a pause
        ([5, 6, 900, 8, 9, 10], [0, 1, 2, 3, 4, 5]),  # one stamp is far ahead
        ([5, 6, 7, 2, 9, 10], [0, 1, 2, 3, 4, 5]),  # or behind
        ([0, 1, 9, 2, 10, 11], [0, 1, 9, 9.5, 10, 11]),  # a straggler after a hole
        ([90, 91, 92, 1, 2, 3, 9], [0, 1, 2, 3, 4, 5, 11]),  # the clock starts again
        ([3, None, None, 6, None], [0, 1, 2, 3, 4]),
        ([7, 7, 7, 7], [0, 1, 2, 3]),
    ],
)
def test_an_odd_stamp_shifts_no_other(stamps, expected):
    assert [time for time, _ in Clock(1).timed(stamps, lambda stamp: stamp)] == expected


@pytest.mark.parametrize("firsts", [(10, 30, 50), (50_000, 10, 10)], ids=["one clock", "a clock that restarts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_joined_segments_are_sound(firsts, codec):
    parts = zip(np.split(FRAMES, 3), firsts, strict=True)
    data = b"".join(encoded(part, "mpegts", codec, ticks=range(first, first + 20)) for part, first in parts)
    assert_allclose(times_of(saved(data)), TENTHS, atol=1e-6)


def test_a_leap_of_a_transport_streams_clock_is_mentioned():
    ticks = [*range(10, 40), *range(1040, 1070)]
    (source,) = find_sources([saved(encoded(FRAMES, "mpegts", options={"bf": "0"}, ticks=ticks))])
    assert list(source.frames())[-1].time == pytest.approx(105.9)
    assert source.remarks() == ["The clock of video leaps 100 s at frame 30. Frames may be missing."]


@pytest.mark.parametrize("kind", ["mpegts", "mpeg", "flv"])
def test_whole_frames_that_are_lost_do_not_pass_in_silence(kind):
    def read(data):
        (source,) = find_sources([saved(data)])
        return len(list(source.frames())), bool(source.damage or source.remarks())

    data = encoded(moving_square(75), kind, rate=25)
    start, length = int(0.45 * len(data)), len(data) // 10
    assert read(data) == (75, False)
    count, is_mentioned = read(data[:start] + np.random.default_rng(1).bytes(length) + data[start + length :])
    assert count < 75 and is_mentioned


def test_a_new_stream_id_goes_on():
    second = encoded(FRAMES, "mpegts", ticks=range(70, 130), muxer={"mpegts_start_pid": "512"})
    times = times_of(saved(encoded(FRAMES, "mpegts", ticks=range(10, 70)) + second))
    assert (len(times), times[-1]) == (120, pytest.approx(11.9))


@pytest.mark.parametrize("kind", ["mpegts", "matroska"])
def test_padding_is_no_damage(kind):
    assert_allclose(times_of(saved(encoded(FRAMES, kind) + bytes(100_000))), TENTHS, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "how", "hole"),
    [
        ("mp4", {}, (28, 31)),
        ("mpegts", {}, (28, 31)),
        ("mpegts", {"codec": "libx265"}, (25, 30)),
        ("matroska", {"codec": "libx265"}, (18, 22, 8)),
        ("matroska", {}, (2, 6, 8)),
        ("webm", {"codec": "libvpx"}, (18, 22, 8)),
        ("webm", {"codec": "libvpx-vp9", "options": {"cpu-used": "8"}}, (18, 22, 8)),
        ("asf", {"codec": "wmv2", "muxer": {"packet_size": "200"}}, (18, 26)),
        ("avi", MJPEG, (5, 10, 8)),
    ],
)
def test_a_hole_is_reported_and_the_frames_after_it_keep_their_times(kind, how, hole):
    whole = encoded(FRAMES, kind, **how)
    expected = list(frames(saved(whole)))
    read = read_damaged(saved(with_hole(whole, *hole)), "damaged near frame")
    assert 30 < len(read) < 60
    assert (np.diff([frame.time for frame in read]) > 0).all()
    for frame, sound in zip(read[-12:], expected[-12:], strict=True):
        assert (frame.time, frame.damaged) == (pytest.approx(sound.time), False)
        assert_array_equal(frame.image, sound.image)
    read_damaged("video", "damaged near frame", end=5)


@pytest.mark.parametrize("how", [{"options": {"bf": "0"}}, {"options": {"bf": "3"}}, MJPEG])
@pytest.mark.parametrize("place", [55, 58])
def test_damage_among_the_last_frames_costs_no_others_on_many_cores(monkeypatch, how, place):
    def read_with(threads):
        def choose(source, demuxer):
            demuxer.container.streams.video[0].codec_context.thread_count = threads
            return demuxer.container.streams.video[0]

        monkeypatch.setattr(Video, "_choose_stream", choose)
        return [round(frame.time, 6) for frame in read_damaged(name, "damaged near")]

    name = saved(with_hole(encoded(FRAMES, "mp4", **how), place, place + 1))
    assert len(read_with(1)) >= 56
    assert read_with(8) == read_with(1)


def test_a_hole_in_a_raw_stream_is_reported():
    assert 30 < len(read_damaged(saved(with_hole(encoded(FRAMES, "hevc", "libx265"), 16, 20)), "damaged near")) < 60


def test_frames_that_build_on_damage_are_marked_up_to_the_next_key_frame():
    data = bytearray(encoded(FRAMES, "mp4", options={"bf": "0", "sc_threshold": "0"}))
    start, end = packet_places(bytes(data))[15:17]
    data[start + 100 : end] = b"\xff" * (end - start - 100)
    assert [frame.index for frame in read_damaged(saved(data), "near frame 15") if frame.damaged] == [*range(15, 30)]


def add_caption(container):
    with av.open(io.BytesIO(b"1\n00:00:00,000 --> 00:00:09,000\nCamera 1\n"), format="srt") as text:
        track, line = container.add_stream_from_template(text.streams[0]), next(text.demux())
        line.stream = track
        container.mux(line)


def test_a_long_caption_neither_hides_a_cut_nor_makes_one():
    data = encoded(FRAMES, "matroska", also=add_caption)
    assert len(times_of(saved(data))) == 60
    assert len(read_damaged(saved(data[: len(data) // 2]), "cut short")) > 10


def test_a_transport_stream_that_ends_inside_a_packet_is_cut_short():
    data = encoded(FRAMES, "mpegts", "libx265")
    assert len(read_damaged(saved(data[: packet_places(data)[30] + 100]), "cut short")) >= 30


def test_a_recording_that_starts_between_key_frames_is_sound():
    for codec, options in (("libx264", {"sc_threshold": "0"}), ("libx265", {})):
        data = encoded(FRAMES, "mpegts", codec, options)
        assert 30 <= len(times_of(saved(data[: 3 * 188] + data[packet_places(data)[5] :]))) < 55


def test_an_animation_is_a_video():
    saved(encoded(FRAMES[:20], "apng", "apng", pix_fmt="rgb24"), "a.png")
    assert_array_equal([frame.image for frame in frames("a.png")], FRAMES[:20])


@pytest.mark.skipif("webp_anim" not in av.formats_available, reason="this FFmpeg reads no animated WebP")
def test_an_animated_webp_is_a_video():
    animation = cv2.Animation()
    animation.frames, animation.durations = list(FRAMES[12:22]), [100] * 10
    cv2.imwriteanimation("a.webp", animation)
    assert_allclose(times_of("a.webp"), TENTHS[:10])


def test_a_range_is_in_seconds_with_its_end_excluded():
    name = saved(encoded(FRAMES, "mp4"))
    assert [frame.index for frame in frames(Path(name), start=0.3, end=0.1 + 0.2 + 0.3)] == [3, 4, 5]
    assert times_of(name, fps=2, start=1, end=2) == [1, 1.5]


def test_a_list_of_files_has_one_clock():
    names = [saved(encoded(part, "mp4"), name) for part, name in zip(np.split(FRAMES, 3), "cab", strict=True)]
    assert [(frame.index, round(frame.time, 6)) for frame in frames(names)] == list(enumerate(TENTHS))
    saved(b"", "a")
    assert len(read_damaged(names, "Cannot read a")) == 40


def test_mistakes_raise_at_the_call_and_leaving_closes_the_file():
    name = saved(encoded(FRAMES, "mp4"))
    with pytest.raises(clbgs.FileError, match="No such file"):
        frames([name, "missing.mp4"])
    for wrong in ({"start": -1}, {"start": 2, "end": 1}, {"fps": 0}, {"end": "1"}, {"start": float("nan")}):
        with pytest.raises(clbgs.ParameterError):
            frames(name, **wrong)
    with frames(name) as reading:
        next(reading)
    assert (list(reading), av.logging.get_level()) == ([], None)


def test_a_damaged_length_is_damage_and_not_a_want_of_memory():
    data = bytearray(encoded(FRAMES, "ivf", "libvpx"))
    place = 32  # the header's length. A frame has 12 bytes of its own, which start with its length
    for _ in range(30):
        place += 12 + int.from_bytes(data[place : place + 4], "little")
    data[place : place + 4] = b"\xf0\xff\xff\xff"
    assert len(read_damaged(saved(data), "damaged|cut short")) == 30
