"""What ASILK promises, on synthetic scenes."""

import copy

import cv2
import numpy as np
import pytest
from contract import NEAR_OBJECT, OBJECT, OBJECT_CORE, TEXTURE, assert_finds_only_the_object, assert_same, snapshot_of

from clbgs.algorithms.asilk import BackgroundSubtractorASILK as ASILK

RED = 0, 0, 255
RECOVERY = 50  # frames, as docs/asilk.md states


def falls_short(request, when, reason):
    """Marks a promise that the shipped judge does not keep. docs/asilk.md lists these under its limits."""
    request.applymarker(pytest.mark.xfail(when, reason=reason, strict=False))


class Camera:
    """Shows pictures to a subtractor that has settled on `view`, with noise of sigma 2."""

    def __init__(self, view, settling=60, *, encode=lambda levels: np.rint(levels).astype(np.uint8), **parameters):
        self.subtractor, self._encode, self._rng = ASILK(**parameters), encode, np.random.default_rng(0)
        self._noise = 2 * self._rng.standard_normal(view.size + 4096, np.float32)
        self.watch(view, settling)

    def show(self, picture, **arguments):
        noise = self._noise[self._rng.integers(4096) :][: picture.size].reshape(picture.shape)
        return self.subtractor.apply(self._encode((picture + noise).clip(0, 255)), **arguments)

    def watch(self, picture, frames, **arguments):
        return np.array([self.show(picture, **arguments) for _ in range(frames)])


def painted(view, colour=RED, where=OBJECT):
    picture = view.copy()
    picture[where] = colour
    return picture


def town(height=120, width=160):
    """Plain walls of many colours, with edges along both axes."""
    rng = np.random.default_rng(5)
    view = np.full((height, width, 3), 120, np.float32)
    for _ in range(height * width // 300):
        top, left = rng.integers(-10, height), rng.integers(-10, width)
        view[max(top, 0) : top + rng.integers(11, 40), max(left, 0) : left + rng.integers(11, 40)] = rng.uniform(
            70, 170
        ) + rng.uniform(-15, 15, 3)
    return view


def hills(blur, height=240, width=320):
    """A smooth texture, with hardly an edge."""
    view = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 1, (height, width, 3)), (0, 0), blur)
    return 60 + 100 * (view - view.min()) / np.ptp(view)


def share(mask):
    return (mask != 0).mean()


def test_a_stopped_object_is_held_for_hold_frames_and_leaves_no_ghost():
    camera = Camera(TEXTURE, 500)
    masks = camera.watch(painted(TEXTURE), 2100)
    assert camera.subtractor.holdFrames == 2000
    assert (masks[:2000, 26:38, 26:38] == 255).all()
    assert not masks[2020:].any()
    assert not camera.watch(TEXTURE, 20)[15:].any()


@pytest.mark.parametrize("overstay", [100, 400, 1000])
def test_an_object_that_outstayed_its_hold_is_gone_from_the_background_image_within_500_frames(overstay):
    camera = Camera(TEXTURE, 500, holdFrames=50)
    camera.watch(painted(TEXTURE), 50 + overstay)
    assert not camera.watch(TEXTURE, 500)[15:].any()
    assert abs(camera.subtractor.getBackgroundImage() - TEXTURE)[OBJECT].mean() < 5


@pytest.mark.parametrize(("parameters", "rate"), [({"holdFrames": 30}, -1), ({}, 1 / 30)])
def test_hold_frames_or_a_rate_shortens_the_hold(parameters, rate):
    masks = Camera(TEXTURE, **parameters).watch(painted(TEXTURE), 45, learningRate=rate)
    assert_finds_only_the_object(masks[28])
    assert not masks[-1].any()


@pytest.mark.parametrize("stay", [1, 500])
@pytest.mark.parametrize(("view", "colour"), [(TEXTURE, RED), (town(64, 64), 20), (town(64, 64), 230)])
def test_a_ghost_is_gone_within_15_frames_and_from_the_background_image_too(view, colour, stay, request):
    falls_short(request, (colour, stay) == (230, 1), "among plain walls, a trace stays in the background image")
    camera = Camera(painted(view, colour), stay)
    assert abs(camera.subtractor.getBackgroundImage() - view)[OBJECT].mean() > 50
    camera.watch(view, 14)
    assert abs(camera.subtractor.getBackgroundImage() - view)[OBJECT].mean() < 3
    assert not camera.watch(view, 15).any()


@pytest.mark.parametrize("stay", [1, 3])
def test_a_box_that_was_hidden_in_the_first_frames_is_background_within_15(stay):
    """By its looks it is an object that was put down."""
    masks = Camera(TEXTURE, stay).watch(painted(TEXTURE), 40)
    assert share(masks[1][OBJECT]) > 0.9
    assert not masks[15:].any()


@pytest.mark.parametrize(("settling", "rate"), [(8, -1), (1, 0.001)])
def test_but_it_is_held_if_the_ground_was_seen_for_8_frames_or_the_rate_is_given(settling, rate):
    assert_finds_only_the_object(Camera(TEXTURE, settling).watch(painted(TEXTURE), 200, learningRate=rate)[-1])


@pytest.mark.parametrize("gain", [1.4, 0.7])
def test_a_jump_in_brightness_hides_no_object_and_raises_no_alarm(gain):
    for mask in Camera(TEXTURE, 500).watch(painted(TEXTURE) * gain, 30):
        assert_finds_only_the_object(mask)


@pytest.mark.parametrize("rate", [-1, 0])
@pytest.mark.parametrize("contrast", [0.6, 1.5])
def test_a_grey_object_that_comes_with_a_jump_in_brightness_is_not_taken_for_light(contrast, rate):
    view = hills(2, 64, 64)[..., :1]
    picture = 0.6 * painted(view, contrast * np.median(view[OBJECT]))
    assert share(Camera(view).watch(picture, 30, learningRate=rate)[-1][OBJECT]) > 0.7


@pytest.mark.parametrize("downscale", [1, 2])
def test_a_sky_keeps_its_light_in_the_background_image_when_the_ground_darkens(downscale):
    sky = np.s_[:20]
    camera = Camera(painted(town(), 200, sky), downscale=downscale)
    for light in np.linspace(1, 0.6, 12):
        assert not camera.show(painted(light * town(), 200, sky)).any()
    assert abs(camera.subtractor.getBackgroundImage()[:18].mean() - 200) < 8


def test_the_sun_coming_out_on_part_of_the_scene_flags_under_a_hundredth(request):
    falls_short(request, True, "over 1% is flagged")
    view, (rows, columns) = town(), np.indices((120, 160))
    camera, lit = Camera(view), (np.hypot(rows - 60, columns - 50) < 50)[..., None]
    assert max(share(camera.show(view * (1 + 0.3 * lit * min(time / 20, 1)))) for time in range(60)) < 0.01


def test_an_object_is_held_through_dusk():
    view = town(64, 64)
    camera = Camera(view)
    for time in range(1200):
        assert_finds_only_the_object(camera.show(painted(view) * (1 - np.array([0.5, 0.4, 0.3]) * time / 1200)))


@pytest.mark.parametrize(("view", "frames"), [(TEXTURE, 300), (town(64, 64), 4000)], ids=["quick", "slow"])
def test_an_object_is_held_while_the_light_falls_to_a_tenth_and_comes_back(view, frames):
    camera, picture = Camera(view, 100, holdFrames=10**5), painted(view)
    for light in np.r_[np.linspace(1, 0.1, frames), np.linspace(0.1, 1, frames)]:
        assert share(camera.show(picture * light)[OBJECT_CORE]) > 0.9


def test_a_jump_in_brightness_after_dusk_hides_no_object():
    camera = Camera(TEXTURE)
    for light in np.linspace(1, 0.4, 300):
        camera.show(painted(TEXTURE) * light)
    for mask in camera.watch(painted(TEXTURE) * 0.28, 5):
        assert_finds_only_the_object(mask)


@pytest.mark.parametrize("frames", [1, 4, 30])
def test_lights_that_come_on_in_the_dark_leave_a_clean_mask(frames):
    camera, view = Camera(0.05 * town()), town()
    for light in np.geomspace(0.05, 1.3, frames + 1):
        camera.show(view * light)
    assert not camera.watch(view * 1.3, RECOVERY)[-1].any()


def test_lights_that_come_on_in_two_steps_the_second_on_part_of_the_room_start_afresh():
    camera, view = Camera(0.15 * town()), 0.48 * town()
    camera.show(view)
    view[:, :70] *= 2.8
    assert not camera.watch(view, 10).any()
    assert camera.subtractor.getModelAge() == 10


def test_lights_that_go_off_and_on_beside_a_screen_leave_a_clean_mask():
    screen = np.s_[20:40, 110:135]
    lit, dark = painted(town(), 230, screen), painted(0.06 * town(), 230, screen)
    camera = Camera(lit)
    for picture in (dark, lit):
        assert not camera.watch(picture, 20)[5:].any()


@pytest.mark.parametrize("speed", [0, 1])
@pytest.mark.parametrize(("ground", "level"), [(120, 20), (120, 60), (120, 90), (120, 150), (200, 150), (40, 80)])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_plain_grey_object_on_plain_grey_is_found(channels, ground, level, speed):
    view = np.full((64, 128, channels), ground, np.float32)
    camera = Camera(view)
    for time in range(90):
        where = np.s_[20:44, 4 + speed * time : 28 + speed * time]
        assert share(camera.show(painted(view, level, where))[where]) > 0.9


@pytest.mark.parametrize("colour", [(110, 110, 110), (160, 60, 160)])
def test_a_plain_object_as_bright_as_rough_ground_is_no_ghost(colour):
    assert share(Camera(TEXTURE).watch(painted(TEXTURE, colour), 60)[-1][OBJECT_CORE]) > 0.9


def test_sensitivity_decides_about_a_faint_object():
    view = np.full((64, 64, 3), 120, np.float32)
    found = [
        [Camera(view, sensitivity=value).show(painted(view, level))[OBJECT].any() for value in (0.25, 1, 4)]
        for level in (127, 138, 190)
    ]
    assert found == [[False, False, True], [False, True, True], [True, True, True]]


@pytest.mark.parametrize(
    ("size", "side", "downscale"),
    [((480, 640), 6, 0), ((720, 1280), 10, 0), ((1080, 1920), 20, 0), ((720, 1280), 6, 1)],
    ids=str,
)
def test_the_smallest_object_that_the_manual_states_is_found(size, side, downscale):
    view = np.full((*size, 3), 120, np.float32)
    camera = Camera(view, 12, downscale=downscale)
    for time, colour in enumerate([RED, 40, 220] * 2):
        where = np.s_[201 + time : 201 + time + side, 300 + 7 * time : 300 + 7 * time + side]
        mask = camera.show(painted(view, colour, where))
        assert share(mask[where]) > 0.7
        assert np.count_nonzero(mask) < 2 * side**2


@pytest.mark.parametrize("colour", [(90, 90, 200), 30])
@pytest.mark.parametrize("view", [town(), np.full((120, 160, 3), 120.0)], ids=["town", "wall"])
def test_an_object_that_covers_three_quarters_of_the_view_does_not_restart_the_model(view, colour):
    camera = Camera(view)
    mask = camera.watch(painted(view, colour, np.s_[:, :120]), RECOVERY + 10)[-1]
    assert camera.subtractor.getModelAge() == 120 and share(mask[:, :118]) > 0.85
    assert share(mask[:, :118]) > 0.98
    assert share(mask[:, 122:]) == 0
    assert not camera.show(view).any()


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("shift", [(0, 3), (3, 0), (2, 4), (0, 12), (40, 55)], ids=str)
def test_a_knocked_camera_is_clean_again_within_the_stated_frames(shift, busy):
    camera, view = Camera(town()), np.roll(town(), shift, (0, 1))
    for time in range(RECOVERY):
        flashing = painted(view, 255 * (time % 2), np.s_[40:90, 50:110])
        camera.show(flashing if busy and time < RECOVERY - 5 else view)
    assert share(camera.watch(view, 10)[-1]) < 0.002
    assert share(camera.show(painted(view, RED, np.s_[5:25, 5:25]))[7:23, 7:23]) == 1


@pytest.mark.parametrize("shift", [(0, 3), (5, 0), (0, 8), (3, 3)], ids=str)
@pytest.mark.parametrize("blur", [2, 4, 8])
def test_a_small_knock_on_a_smooth_texture_is_clean_again_within_the_stated_frames(blur, shift):
    camera, view = Camera(hills(blur)), np.roll(hills(blur), shift, (0, 1))
    assert not camera.watch(view, RECOVERY + 5)[RECOVERY:].any()
    assert (camera.show(painted(view))[OBJECT_CORE] == 255).all()


@pytest.mark.parametrize("event", ["shake", "jolt", "jump", "sun", "lorry"])
def test_a_stopped_object_on_a_smooth_texture_outlasts_what_is_no_knock(event):
    view, (rows, columns) = painted(hills(4, 120, 160)), np.indices((120, 160))
    lit, offsets = (
        (np.hypot(rows - 60, columns - 110) < 50)[..., None],
        np.random.default_rng(0).integers(-2, 3, (80, 2)),
    )
    picture_at = {
        "shake": lambda time: np.roll(view, offsets[time], (0, 1)),
        "jolt": lambda time: np.roll(view, 4 * (time < 5), 1),
        "jump": lambda time: view * 1.4,
        "sun": lambda time: view * (1 + 0.3 * lit * min(time / 20, 1)),
        "lorry": lambda time: painted(view, 30, np.s_[:, 50:]),
    }[event]
    camera = Camera(hills(4, 120, 160))
    camera.watch(view, 10)
    for time in range(80):
        assert share(camera.show(picture_at(time))[OBJECT_CORE]) > 0.8


def test_a_camera_that_swings_and_comes_to_rest_is_clean_again():
    camera = Camera(town())
    for time in range(23):
        camera.show(view := np.roll(town(), 3 * time, 1))
    assert share(camera.watch(view, RECOVERY)[-1]) < 0.002


def test_shadows_are_127_only_when_asked_for():
    camera, shadow = Camera(TEXTURE, detectShadows=True), np.s_[46:62, 8:40]
    unasked = copy.deepcopy(camera)
    unasked.subtractor.detectShadows = False
    picture = painted(painted(TEXTURE), 0.6 * TEXTURE[shadow], shadow)
    mask = camera.show(picture)
    assert (mask[shadow] == 127).mean() > 0.75
    assert (mask[OBJECT_CORE] == 255).all()
    assert not mask[:20].any()
    assert set(np.unique(unasked.show(picture))) == {0, 255}


def test_sixteen_bit_frames_are_read_through_their_range():
    camera = Camera(
        TEXTURE[..., :2], encode=lambda levels: (levels * 8 + 7000).astype(np.uint16), valueRange=(7000, 9040)
    )
    assert_finds_only_the_object(camera.show(painted(TEXTURE[..., :2], 235)))


def test_three_equal_channels_give_the_masks_of_one():
    view = TEXTURE[..., :1]
    one, three = Camera(view), Camera(view, encode=lambda levels: np.rint(levels).astype(np.uint8).repeat(3, 2))
    masks = one.watch(painted(view, 230), 5)
    assert_finds_only_the_object(masks[-1])
    assert_same(three.watch(painted(view, 230), 5), masks)


def test_a_red_object_in_grey_video_is_found_and_restarts_nothing():
    view, subtractor = TEXTURE[..., :1].repeat(3, 2).astype(np.uint8), ASILK()
    subtractor.applyBatch([view] * 30)
    assert_finds_only_the_object(subtractor.applyBatch([painted(view, (110, 60, 200))] * RECOVERY)[-1])


def test_a_switch_to_infrared_is_clean_again_within_the_stated_frames():
    camera = Camera(TEXTURE)
    grey = TEXTURE.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8)
    assert not camera.subtractor.applyBatch([grey] * RECOVERY)[-1].any()


@pytest.mark.parametrize("downscale", [1, 2])
def test_the_background_image_is_sharp_and_free_of_noise_and_objects(downscale):
    camera = Camera(TEXTURE, 100, downscale=downscale)
    camera.watch(painted(TEXTURE), 100)
    error = abs(camera.subtractor.getBackgroundImage() - TEXTURE)
    assert error.mean() < 0.8
    assert error[NEAR_OBJECT].max() < 6


@pytest.mark.parametrize("hiding", ["roi", "known", "nan"])
def test_what_hidden_pixels_show_changes_nothing_at_a_reduced_scale(hiding):
    hidden, view = np.zeros((64, 64), bool), np.dstack([TEXTURE, TEXTURE[..., 0]])
    hidden[:, :41] = True  # most of the picture, and part of some working pixels
    models = []
    for level in (10, 240):
        camera = Camera(view, 20, encode=np.float32, downscale=3)
        camera.subtractor.setROI(~hidden if hiding == "roi" else None)
        picture = painted(view, (level, level, level, np.nan if hiding == "nan" else 0), hidden)
        masks = camera.watch(picture, 20, knownForegroundMask=hidden if hiding == "known" else None)
        assert (masks == hidden * (0 if hiding == "roi" else 255)).all()
        models.append(snapshot_of(camera.subtractor).planes)
    np.testing.assert_equal(*models)


def test_the_score_image_has_the_frames_size_and_is_low_on_the_object():
    camera = Camera(TEXTURE[:63, :61], downscale=2)
    camera.show(painted(TEXTURE[:63, :61]))
    scores = camera.subtractor.getScoreImage()
    assert (scores.shape, scores.dtype) == ((63, 61), np.float32)
    assert scores[OBJECT].max() < -7 < -3 < scores[:18].min()


@pytest.mark.parametrize("downscale", [1, 2])
def test_the_state_is_at_most_128_bytes_a_working_pixel_and_16_a_pixel_of_the_frame(downscale):
    planes = snapshot_of(Camera(town(128, 128), 1, downscale=downscale).subtractor).planes
    assert sum(plane.nbytes for plane in planes.values()) <= (128 / downscale**2 + 16) * 128 * 128


@pytest.mark.parametrize("quiet_frames", [0, 60])
@pytest.mark.parametrize("noise", [10, 20])
def test_heavy_noise_is_measured_and_does_not_lock_the_mask(noise, quiet_frames):
    camera, rng = Camera(TEXTURE, quiet_frames), np.random.default_rng(0)
    for _ in range(RECOVERY + 20):
        mask = camera.show(TEXTURE + rng.normal(0, noise, TEXTURE.shape))
    assert not mask.any()
    assert_finds_only_the_object(camera.show(painted(TEXTURE) + rng.normal(0, noise, TEXTURE.shape)))


@pytest.mark.parametrize(("mixed", "stay"), [(3, 1), (3, 2), (3, 20), (1, 2), (1, 20)])
def test_the_ghost_of_a_plain_object_on_rough_ground_is_gone_within_15_frames(mixed, stay):
    for seed in range(10):
        view = np.random.default_rng(seed).uniform(60, 160, (64, 64, mixed)).mean(2, keepdims=True)
        assert np.count_nonzero(Camera(painted(view, 76), stay).watch(view, 16)[-1]) <= 10


@pytest.mark.parametrize("level", [70, 80, 90, 120, 130, 140, 150])
def test_a_plain_object_on_rough_grey_ground_is_held(level):
    view = TEXTURE[..., :1]
    assert share(Camera(view, 500).watch(painted(view, level), 200)[-1][OBJECT]) > 0.5


@pytest.mark.parametrize(
    "view", [TEXTURE, hills(4, 64, 64), np.full((64, 64, 3), 110.0)], ids=["rough", "hills", "wall"]
)
def test_a_shadow_has_no_rim_of_foreground(view):
    mask = Camera(view, 500, detectShadows=True).show(painted(view, 0.6 * view[OBJECT]))
    assert (mask[OBJECT_CORE] == 127).all()
    assert not (mask == 255).any()
