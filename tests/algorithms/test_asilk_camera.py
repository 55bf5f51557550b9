"""How ASILK follows a camera that moves, and stays put for one that does not."""

import numpy as np
import pytest
from views import Hills

from clbgs import BackgroundSubtractorASILK as ASILK

SIZE = 120, 160
RED = 20, 20, 230
MOTIONS = {
    "shake": lambda time: dict(zip(("right", "down"), np.random.default_rng(time).uniform(-6, 6, 2), strict=True)),
    "drift": lambda time: {"right": 0.05 * time},
    "sweep": lambda time: {"right": -0.9 * time, "down": 0.2 * time},
    "roll": lambda time: {"turn": 2 * np.sin(time / 5)},
    "zoom": lambda time: {"zoom": 1.002**time},
}


def shot(picture, time):
    return np.rint(picture + np.random.default_rng(time).normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8)


def corners_under(motion, size):
    points = motion @ [[0, size[1], 0, size[1]], [0, 0, size[0], size[0]], [1, 1, 1, 1]]
    return points[:2] / points[2]


@pytest.mark.parametrize("kind", MOTIONS)
def test_a_stopped_object_stays_held_and_new_ground_raises_no_alarm(kind):
    hills, subtractor, so_far = Hills(SIZE), ASILK(), np.eye(3)
    for time in range(110):
        motion = MOTIONS[kind](time) if time else {}
        reach = np.abs(hills.places(**motion) - (120, 50)).max(2)
        mask = subtractor.apply(shot(np.where((reach < 10)[..., None] & (time >= 30), RED, hills.seen(**motion)), time))
        so_far = subtractor.getCameraMotion() @ so_far
        assert (mask[reach > 14] != 0).mean() < 0.002
        assert time < 32 or (mask[reach < 8] == 255).mean() > 0.95
    assert np.abs(corners_under(so_far, SIZE) - corners_under(hills.motion(**motion), SIZE)).max() < 1
    assert subtractor.getModelAge() == 110
    error = np.abs(subtractor.getBackgroundImage() - hills.seen(**motion))[8:-8, 8:-8]
    assert error.mean() < (4 if kind in ("drift", "sweep") else 6)


@pytest.mark.parametrize("downscale", [1, 2, 3])
def test_the_motion_is_in_the_frames_own_pixels(downscale):
    size = SIZE[0] * downscale, SIZE[1] * downscale
    hills, subtractor, motion = (
        Hills(size, grain=downscale),
        ASILK(downscale=downscale),
        {"right": 7.3, "down": -4, "turn": 1},
    )
    assert subtractor.getCameraMotion() is None
    subtractor.apply(shot(hills.seen(), 0))
    np.testing.assert_array_equal(subtractor.getCameraMotion(), np.eye(3), strict=True)
    subtractor.apply(shot(hills.seen(**motion), 1))
    found = subtractor.getCameraMotion()
    assert found[2, 2] == 1
    assert np.abs(corners_under(found, size) - corners_under(hills.motion(**motion), size)).max() < 0.25 * downscale


@pytest.mark.parametrize("trouble", ["none", "lorry", "river", "current", "clock"])
def test_a_fixed_camera_gives_exactly_the_identity(trouble):
    hills, other, subtractor = Hills(SIZE), Hills(SIZE, seed=1), ASILK()
    for time in range(40):
        picture = hills.seen()
        if trouble == "lorry":
            picture[60:] = other.seen(right=2 * time)[60:]
        if trouble == "river":
            picture[35:] = (other.seen(right=time) + Hills(SIZE, seed=2).seen(down=-time))[35:] / 2
        if trouble == "current":  # faster nearer the camera, as the ground is when that travels sideways
            flowing = other.seen(shear=time / 60, right=0.8 * time)
            picture[30:] = (flowing + 0.33 * (Hills(SIZE, seed=2 + time).seen() - 115))[30:]
        if trouble == "clock":
            picture[4:16, 4:70] = np.random.default_rng(time).choice([0, 255], (12, 66, 1))
        subtractor.apply(shot(picture, time))
        np.testing.assert_array_equal(subtractor.getCameraMotion(), np.eye(3))


@pytest.mark.parametrize("jerk", [(40, 0), (-12, 36)])
def test_a_jerk_in_a_pan_is_followed(device, jerk):
    hills, subtractor = Hills((200, 280), grain=0.6), ASILK(device=device)
    for time in range(12):
        right, down = np.add((1.5 * time, 0), np.multiply(jerk, time >= 8))
        mask = subtractor.apply(shot(hills.seen(right=right, down=down), time))
        if time == 8:
            assert subtractor.getCameraMotion()[:2, 2] == pytest.approx(np.add(jerk, (1.5, 0)), abs=0.3)
    assert subtractor.getModelAge() == 12 and mask.mean() < 0.5


def test_a_burned_in_clock_does_not_hold_a_pan_back():
    hills, subtractor, digits = Hills(SIZE), ASILK(), np.random.default_rng(0).choice([0, 255], (14, 70, 1))
    for time in range(20):
        picture = hills.seen(right=2 * time)
        picture[4:18, 4:74] = digits
        subtractor.apply(shot(picture, time))
        assert subtractor.getCameraMotion()[0, 2] == pytest.approx(2 * (time > 0), abs=0.4)


def test_a_cut_starts_afresh_with_empty_masks_and_says_why(caplog):
    caplog.set_level("INFO", "clbgs")
    subtractor = ASILK()
    subtractor.applyBatch([shot(Hills(SIZE).seen(), time) for time in range(30)])
    elsewhere = Hills(SIZE, seed=1).seen()
    for time in range(3):
        assert not subtractor.apply(shot(elsewhere, time)).any()
    assert subtractor.getModelAge() == 1
    np.testing.assert_array_equal(subtractor.getCameraMotion(), np.eye(3))
    assert not subtractor.applyBatch([shot(elsewhere, time) for time in range(3, 20)]).any()
    assert subtractor.getModelAge() == 18
    assert caplog.messages == ["ASILK restarted: the view changed beyond what can be followed"]


def test_a_cut_starts_afresh_in_a_dim_and_noisy_view_too():
    subtractor, rng = ASILK(), np.random.default_rng(0)
    for seed in [0] * 30 + [1] * 10:
        subtractor.apply(shot(0.6 * Hills(SIZE, seed).seen() + rng.normal(0, 4, (*SIZE, 3)), 0))
    assert subtractor.getModelAge() == 8


def test_without_following_a_knock_restarts_and_the_switch_keeps_the_model(caplog):
    caplog.set_level("INFO", "clbgs")
    hills, subtractor = Hills(SIZE), ASILK()
    subtractor.applyBatch([shot(hills.seen(), time) for time in range(30)])
    subtractor.setFollowCamera(False)
    assert subtractor.getModelAge() == 30
    for time in range(50):
        mask = subtractor.apply(shot(hills.seen(right=4), time))
        np.testing.assert_array_equal(subtractor.getCameraMotion(), np.eye(3))
    assert not mask.any() and subtractor.getModelAge() < 50
    assert "followCamera is off" in caplog.text


def test_a_region_stays_fixed_to_the_frame():
    hills, subtractor, roi = Hills(SIZE), ASILK(), np.zeros(SIZE, bool)
    roi[:, :110] = True
    subtractor.setROI(roi)
    for time in range(40):
        picture = hills.seen(down=time / 2)
        picture[50:70, 95:125] = RED if time == 39 else picture[50:70, 95:125]
        mask = subtractor.apply(shot(picture, time))
    assert (mask[53:67, 98:106] == 255).all() and not mask[~roi].any()
