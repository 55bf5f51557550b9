"""Looking at a model, steering it, and the faults that users of cv2 report, for every algorithm."""

import copy
import pickle

import numpy as np
import pytest
from contract import (
    OBJECT,
    TEXTURE,
    as_drawn_by,
    assert_finds_only_the_object,
    assert_same,
    assert_same_model,
    busy,
    masks_of,
    object_mask,
    scene,
    snapshot_of,
    trained,
)
from footage import FORMATS, VALUE_RANGES, encode
from pyopencl.array import to_device

import clbgs
from clbgs.declarations.design import Hardware


def with_channels(frames, channels):
    """Grey or colour, and for 2 or 4 channels a last one that repeats the first."""
    return frames[..., {1: [0], 2: [0, 0], 3: [0, 1, 2], 4: [0, 1, 2, 0]}[channels]]


def test_the_first_mask_is_empty_unless_cv2_or_the_paper_says_otherwise(kind):
    first = kind().apply(scene(1)[0])
    if kind.NAME in ("MOG2", "KNN", "CNT", "ILK"):
        assert first.all()
    else:
        assert not first.any()


def test_an_object_shown_at_rate_zero_is_never_learned(kind):
    if kind.NAME == "CNT":
        pytest.skip("as in cv2, a rate of 0 only turns its history off")
    for mask in masks_of(trained(kind), scene(100, with_object=True), learningRate=0):
        assert_finds_only_the_object(mask)


def test_known_foreground_is_255_and_is_not_learned(kind):
    subtractor, frames = trained(kind), scene(101, with_object=True)
    masks = masks_of(subtractor, frames[:100], learningRate=0.05, knownForegroundMask=object_mask())
    assert (masks[(slice(None), *OBJECT)] == 255).all()
    assert_finds_only_the_object(subtractor.apply(frames[100]))


def test_pixels_outside_the_roi_are_0_and_are_not_learned(kind):
    subtractor, frames, roi = trained(kind), scene(101, with_object=True), 1 - object_mask()
    subtractor.setROI(roi)
    roi[:] = 1  # it was copied
    masks = masks_of(subtractor, frames[:100], learningRate=0.05, knownForegroundMask=object_mask())
    assert not masks[(slice(None), *OBJECT)].any()
    assert (masks != 0).mean() < 0.01
    subtractor.setROI(None)
    assert_finds_only_the_object(subtractor.apply(frames[100]))


@pytest.mark.parametrize("width", [37, 155])
def test_whole_tiles_outside_the_roi_are_like_single_pixels(kind, device, width):
    subtractor, whole, frames = kind(device=device), kind(device=device), busy(30, (21, width))
    roi = np.zeros((21, width), bool)
    roi[2:9, 17:30] = roi[12, -1] = roi[15] = roi[5:11, 63:97] = roi[18, 127:128] = True
    assert_same(subtractor.applyBatch(frames[:20]), whole.applyBatch(frames[:20]))
    subtractor.setROI(roi)
    # `detect` writes over its last mask, so a tile that is merely skipped would show.
    subtractor.detect(frames[20], knownForegroundMask=roi), whole.detect(frames[20], knownForegroundMask=roi)
    subtractor.setROI(~roi)
    assert sum(subtractor.detect(frames[20], 0, knownForegroundMask=~roi).areas) == np.count_nonzero(~roi)
    whole.detect(frames[20], 0, knownForegroundMask=np.ones_like(roi))  # CNT learns even at this rate
    subtractor.setROI(roi)
    masks, expected = subtractor.applyBatch(frames[21:]), whole.applyBatch(frames[21:])
    assert not masks[:, ~roi].any()
    if kind.ALGORITHM(whole.getParameters(), snapshot_of(whole).format).design(Hardware()).takes_batches:
        assert_same(masks[:, roi], expected[:, roi])
        if hasattr(subtractor, "getScoreImage"):
            assert np.ptp(subtractor.getScoreImage()[~roi]) == 0


def test_a_blacked_out_region_outside_the_roi_raises_no_alarm(kind):
    subtractor, frames, roi = trained(kind), scene(10), np.ones((64, 64), bool)
    frames[:, :, :20] = roi[:, :20] = 0
    subtractor.setROI(roi)
    masks = masks_of(subtractor, frames)
    assert not masks[:, :, :20].any()
    assert (masks[:, :, 24:] != 0).mean() < 0.01


def test_the_roi_survives_clear_and_refuses_another_size(kind):
    subtractor = trained(kind)
    subtractor.setROI(np.zeros((64, 64), np.uint8))
    subtractor.clear()
    assert not subtractor.apply(scene(1)[0], knownForegroundMask=object_mask()).any()
    for call in (subtractor.apply, subtractor.setBackgroundImage, lambda frame: next(subtractor.stream([frame]))):
        with pytest.raises(clbgs.FrameError, match=r"37x21.*setROI is 64x64"):
            call(busy(1)[0])
    assert subtractor.getBackgroundImage().shape == as_drawn_by(kind, TEXTURE).shape


def test_clear_forgets_everything(kind):
    subtractor = trained(kind)
    assert not subtractor.empty()
    subtractor.clear()
    assert subtractor.empty() and kind().empty()
    assert subtractor.getBackgroundImage() is None and kind().getBackgroundImage() is None
    assert_same(masks_of(subtractor, scene(10)), masks_of(kind(), scene(10)))


@pytest.mark.parametrize("nothing", [None, np.empty((0, 0, 3), np.uint8), np.array([])])
def test_no_frame_gives_none_and_keeps_the_model(kind, nothing):
    subtractor = trained(kind)
    assert subtractor.apply(nothing) is None
    assert subtractor.apply(nothing, learningRate=1) is None
    assert_same_model(subtractor, trained(kind))


@pytest.mark.parametrize(("channels", "dtype"), FORMATS)
def test_the_background_has_the_frames_format_and_looks_like_the_scene(kind, channels, dtype):
    frames = encode(with_channels(scene(60), channels).astype(float), dtype)
    subtractor = kind(valueRange=VALUE_RANGES[dtype])
    subtractor.applyBatch(frames)
    before, picture = copy.deepcopy(subtractor), subtractor.getBackgroundImage()
    expected = as_drawn_by(kind, with_channels(TEXTURE, channels).squeeze())
    assert (picture.dtype, picture.shape) == (dtype, expected.shape)
    low, high = VALUE_RANGES[dtype] or (0, 255)
    colours = 1 if channels < 3 else 3  # some algorithms ignore alpha
    levels = (np.atleast_3d(picture)[..., :colours].astype(float) - low) * 255 / (high - low)
    assert np.abs(levels - np.atleast_3d(expected)[..., :colours]).mean() < 2.5
    destination = np.zeros_like(picture)
    assert subtractor.getBackgroundImage(destination) is destination
    assert_same(destination, picture)
    assert_same_model(subtractor, before)


def test_a_given_background_finds_the_object_at_once(kind):
    subtractor, clean = kind(), np.rint(TEXTURE).astype(np.uint8)
    masks_of(subtractor, scene(5, with_object=True))
    subtractor.setBackgroundImage(clean)
    np.testing.assert_allclose(subtractor.getBackgroundImage(), as_drawn_by(kind, clean), atol=1)
    assert_finds_only_the_object(subtractor.apply(scene(1, with_object=True)[0]))


def test_scores_are_higher_for_background(kind):
    if kind.CV2_MODULE:
        assert not hasattr(kind, "getScoreImage")
        return
    assert kind().getScoreImage() is None
    subtractor = trained(kind)
    subtractor.apply(scene(1, with_object=True)[0])
    scores = subtractor.getScoreImage()
    assert (scores.dtype, scores.shape) == (np.float32, (64, 64))
    assert np.median(scores[OBJECT]) < np.quantile(scores[:20], 0.01)
    for holder in (subtractor, copy.deepcopy(subtractor)):
        holder.getScoreImage()[:] = -7
        assert_same(holder.getScoreImage(), scores)


def through_a_file(subtractor, folder):
    subtractor.saveModel(folder / "model")
    return clbgs.loadModel(folder / "model")


@pytest.mark.parametrize(
    "duplicate",
    [
        through_a_file,
        lambda original, _: pickle.loads(pickle.dumps(original)),
        lambda original, _: copy.deepcopy(original),
    ],
    ids=["file", "pickle", "deepcopy"],
)
@pytest.mark.parametrize("seen", [0, 1, 13])
def test_a_duplicate_resumes_with_identical_masks(kind, duplicate, seen, tmp_path):
    original, frames = kind(valueRange=(0, 250)), busy(40)
    original.setROI(np.tri(21, 37, 20))
    masks_of(original, frames[:seen])
    twin = duplicate(original, tmp_path)
    assert type(twin) is kind
    assert_same_model(twin, original)
    assert_same(masks_of(twin, frames[seen:]), masks_of(original, frames[seen:]))


def test_a_model_moves_to_any_device_and_vector_width(kind, device):
    subtractor = trained(kind)
    subtractor.device = device
    subtractor.getBackgroundImage()  # puts the model on the device
    assert subtractor.device == device
    assert_same_model(subtractor, trained(kind))
    assert_finds_only_the_object(subtractor.apply(scene(1, with_object=True)[0]))


def test_instances_are_independent_and_repeatable(kind):
    subtractor, other, masks = kind(), kind(), []
    for frame, distraction in zip(busy(60), busy(60, seed=1), strict=True):
        masks.append(subtractor.apply(frame))
        other.apply(distraction)
    assert_same(np.array(masks), masks_of(kind(), busy(60)))


def skip_unless_floats_span_255(kind):
    if kind.NAME == "GMG":
        pytest.skip("as in cv2, its floats span 0..1; test_bgsegm_parity.py covers that")


def test_float_frames_in_zero_to_one_need_a_value_range(kind):
    skip_unless_floats_span_255(kind)
    frames = with_channels(np.concatenate([scene(60), scene(1, with_object=True)]), 4) / np.float32(255)
    subtractor = kind()
    subtractor.apply(np.zeros_like(frames[0]))  # a constant frame settles nothing
    for holder in (subtractor, copy.deepcopy(subtractor)):
        for call in (holder.apply, holder.setBackgroundImage, lambda frame, h=holder: h.applyBatch([frame])):
            with pytest.raises(clbgs.FrameError, match="valueRange"):
                call(frames[0])
    assert_finds_only_the_object(kind(valueRange=(0, 1)).applyBatch(frames)[-1])


def test_dark_float_frames_pass_once_the_scale_is_settled(kind):
    skip_unless_floats_span_255(kind)
    bright = with_channels(scene(1)[0], 4).astype(np.float32)
    dark, subtractor = bright / 255, kind()
    subtractor.apply(bright)
    for holder in (subtractor, copy.deepcopy(subtractor)):
        assert holder.apply(dark).shape == (64, 64)
    assert kind().apply(np.rint(dark)).shape == (64, 64)


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize(("black", "white"), [(0, 1), (-1, 1), (-2.1, 2.6), (0, 65_535), (0, 4095)])
def test_float_frames_on_another_scale_are_refused(kind, black, white, on_device):
    skip_unless_floats_span_255(kind)
    frame = (black + with_channels(scene(1)[0], 4) * ((white - black) / 255)).astype(np.float32, "C")
    frame[0, 0] = white * 1.001
    subtractor = kind()
    with pytest.raises(clbgs.FrameError, match="valueRange"):
        subtractor.apply(to_device(subtractor.queue, frame) if on_device else frame)
    assert subtractor.empty()


def test_only_thresholds_that_suit_the_scale_excuse_it():
    frame = with_channels(scene(1)[0], 4).astype(np.float32)
    for subtractor in (clbgs.BackgroundSubtractorMOG2(500, 25), clbgs.BackgroundSubtractorKNN(500, 500)):
        with pytest.raises(clbgs.FrameError, match="valueRange"):
            subtractor.apply(frame / 255)
    for scale in (1 / 255, 257):
        assert clbgs.BackgroundSubtractorKNN(500, 400 * scale**2).apply(frame * scale).shape == (64, 64)


def test_kelvin_is_refused_only_where_it_would_be_clipped(kind):
    skip_unless_floats_span_255(kind)
    frame = 280 + with_channels(scene(1)[0], 4).astype(np.float32) / 8
    if kind.ALGORITHM.CLIPS_LEVELS:
        with pytest.raises(clbgs.FrameError, match="valueRange"):
            kind().apply(frame)
    else:
        assert kind().apply(frame).shape == (64, 64)


def test_the_models_age_counts_frames_since_it_began(kind, caplog):
    subtractor, ages = kind(), []
    caplog.set_level("INFO", "clbgs")
    for call in (
        subtractor.empty,
        lambda: subtractor.applyBatch(scene(20)),
        lambda: subtractor.apply(scene(1)[0], learningRate=0),
        lambda: subtractor.apply(scene(1)[0], learningRate=kind.ALGORITHM.RESTARTING_RATE),
        lambda: subtractor.applyBatch(scene(3)[:, :32]),
        subtractor.clear,
    ):
        call()
        ages.append(copy.copy(subtractor).getModelAge())
        assert pickle.loads(pickle.dumps(subtractor)).getModelAge() == ages[-1]
    assert ages == [0, 20, 21, 1, 3, 0]
    assert len(caplog.messages) == 1 and "from 64x64 uint8 with 3 channels to 64x32" in caplog.text


def test_discarding_a_loaded_model_is_warned_about(kind, tmp_path):
    loaded = through_a_file(trained(kind), tmp_path)
    with pytest.warns(RuntimeWarning, match=r"64x64.*64x32.*discarded") as caught:
        loaded.apply(scene(1)[0, :32])
    assert caught[0].filename == __file__


def test_a_16_bit_object_is_found_with_a_value_range(kind):
    frames = np.random.default_rng(0).normal(8000, 100, (201, 64, 64, 1))
    frames[-1][OBJECT] += 1000
    frames = with_channels(frames, 2).astype(np.uint16)
    subtractor = kind(valueRange=(6000, 10_000))
    assert_finds_only_the_object(subtractor.applyBatch(frames)[-1])
    assert np.median(subtractor.getBackgroundImage()[..., 0]) == pytest.approx(8000, abs=30)
    if kind.NAME in ("MOG2", "GMG"):
        assert kind().apply(frames[0]).shape == (64, 64)
    else:
        with pytest.raises(clbgs.FrameError, match="valueRange"):
            kind().apply(frames[0])


def test_precision_beyond_8_bits_is_kept(kind):
    frame = np.full((8, 8, 2), 30_100, np.uint16)  # 8 bits would make it 30,069
    subtractor = kind(valueRange=(0, 65_535))
    masks_of(subtractor, [frame] * 20)
    np.testing.assert_allclose(subtractor.getBackgroundImage()[..., 0], 30_100, atol=16)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_255_and_leaves_the_model_alone(kind, value):
    frames = with_channels(scene(80), 4).astype(np.float32)
    subtractor = kind(valueRange=(0, 255))
    subtractor.applyBatch(frames[:60])
    frames[(slice(60, 79), *OBJECT, 1)] = value
    assert (subtractor.applyBatch(frames[60:79])[(slice(None), *OBJECT)] == 255).all()
    assert all(np.isfinite(plane).all() for name, plane in snapshot_of(subtractor).planes.items() if name != "scores")
    error = subtractor.getBackgroundImage() - as_drawn_by(kind, with_channels(TEXTURE, 4))
    assert np.abs(np.atleast_3d(error)[..., :3])[OBJECT].mean() < 2.5
    assert (subtractor.apply(frames[79])[OBJECT] != 0).mean() < 0.05
