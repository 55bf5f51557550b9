import gc
from functools import partial
from itertools import cycle

import numpy as np
import pyopencl as cl
import pytest
from contract import assert_same, busy, masks_of
from pyopencl.array import Array, to_device

import clbgs
from clbgs.opencl.tuning import tuning_for

MOG2 = clbgs.BackgroundSubtractorMOG2


@pytest.fixture
def uploaded(monkeypatch):
    """The host's arrays that the device is given to read."""
    arrays, copy, buffer = [], cl.enqueue_copy, cl.Buffer

    def spy_on_copy(queue, destination, source, **named):
        arrays.append(source)
        return copy(queue, destination, source, **named)

    def spy_on_buffer(*arguments, **named):
        arrays.append(named.get("hostbuf"))
        return buffer(*arguments, **named)

    monkeypatch.setattr(cl, "enqueue_copy", spy_on_copy)
    monkeypatch.setattr(cl, "Buffer", spy_on_buffer)
    return arrays


@pytest.mark.parametrize(("pixel_format", "channels"), [(None, 3), ("rgb", 3), ("nv12", 1)])
def test_a_pinned_frame_goes_to_the_device_without_a_copy(device, uploaded, pixel_format, channels):
    frames = busy(6, (24, 38), channels)
    subtractor, twin = (MOG2(device=device, pixelFormat=pixel_format) for _ in range(2))
    pinned = subtractor.createPinnedArray(frames.shape)
    pinned[:] = frames
    for frame, expected in zip(pinned, masks_of(twin, frames), strict=True):
        uploaded.clear()
        assert_same(subtractor.apply(frame), expected)
        assert any(isinstance(array, np.ndarray) and np.shares_memory(array, frame) for array in uploaded)


def test_a_stream_may_decode_every_frame_into_one_pinned_array(device):
    frames, subtractor = busy(), MOG2(device=device)

    def decode():
        pinned = subtractor.createPinnedArray(frames[0].shape, frames.dtype)
        for frame in frames:
            pinned[:] = frame
            yield pinned

    assert_same(np.array(list(subtractor.stream(decode()))), masks_of(MOG2(device=device), frames))


def test_a_pinned_array_outlives_its_subtractor_and_serves_others_even_as_a_view(device):
    frames = busy()
    pinned = MOG2(device=device).createPinnedArray(frames.shape)
    gc.collect()
    pinned[:] = frames
    assert_same(masks_of(MOG2(device=device), pinned[:, ::-1]), masks_of(MOG2(device=device), frames[:, ::-1]))


@pytest.mark.parametrize("request_", [((0, 4),), ((),), (5,), ((2.5, 4),), ((2, 4), object), ((2, 4), "no such")])
def test_a_pinned_array_needs_a_shape_and_numbers(request_):
    with pytest.raises(clbgs.ParameterError, match="positive whole numbers"):
        MOG2().createPinnedArray(*request_)


def test_a_pinned_array_past_the_devices_limit_is_refused():
    with pytest.raises(clbgs.DeviceError, match="The array needs"):
        MOG2().createPinnedArray((2**20, 2**20, 4))


def test_a_gpu_makes_no_buffer_for_a_frame(kind, monkeypatch):
    monkeypatch.setenv("CLBGS_TUNING", "shared=0")
    subtractor, frames, rates = kind(), busy(), cycle([-1, 0.1, 0.02])
    feeds = (subtractor.apply, subtractor.detect)
    for frame in frames[:3]:
        for feed in feeds:
            feed(frame, knownForegroundMask=frame[..., 0] > 200)
    made, create = [], cl.Buffer
    monkeypatch.setattr(cl, "Buffer", lambda *given, **named: (made.append(given), create(*given, **named))[1])
    for frame, feed in zip(frames[3:], cycle(feeds)):
        feed(frame, learningRate=next(rates), knownForegroundMask=frame[..., 0] > 200)
    assert not made
    subtractor.applyBatch(frames)
    assert made


def test_a_mask_on_the_device_is_written_in_place_unless_it_is_also_an_input(device, monkeypatch):
    frames, make = busy(channels=1).reshape(24, 21, 37), partial(clbgs.BackgroundSubtractorSILKGC, device=device)
    subtractor, expected = make(), masks_of(make(), frames)
    resident, mask = [to_device(subtractor.queue, frame) for frame in frames], to_device(subtractor.queue, expected[0])
    for frame, wanted in zip(resident[:12], expected, strict=False):
        assert_same(subtractor.apply(frame, frame).get(), wanted)
    monkeypatch.setattr(Array, "__init__", None)
    for frame, wanted in zip(resident[12:], expected[12:], strict=True):
        assert subtractor.apply(frame, mask) is mask
        assert_same(mask.get(), wanted)


def test_an_integrated_gpu_does_not_work_on_the_callers_arrays(monkeypatch):
    class Integrated:
        name, type, host_unified_memory, max_work_group_size = "Iris", cl.device_type.GPU, True, 512

    monkeypatch.delenv("CLBGS_TUNING", raising=False)
    assert (tuning_for(Integrated).lanes, tuning_for(Integrated).shared) == (1, 0)


def test_a_pinned_mask_is_downloaded_into_even_if_it_is_also_the_frame(monkeypatch):
    monkeypatch.setenv("CLBGS_TUNING", "shared=0")
    frames, subtractor = busy(channels=1).reshape(24, 21, 37), MOG2()
    expected, pinned = masks_of(MOG2(), frames), subtractor.createPinnedArray(frames.shape)
    pinned[:] = frames
    monkeypatch.setattr("clbgs.opencl.transfers.copy_array", None)
    assert all(subtractor.apply(frame, frame) is frame for frame in pinned)
    assert_same(pinned, expected)
