"""Each of ASILK's stages against its oracle, from the device's own results of the stage before."""

from itertools import cycle

import numpy as np
import pytest
from footage import Footage, encode, footage, palette_video, rates
from hypothesis import given, settings
from hypothesis import strategies as st
from views import Hills

import clbgs
from clbgs.algorithms.judged.design import SCENE_LAYOUT
from clbgs.declarations.asilk import SCORE_UNITS, Light
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layers import CELL, VALUE_UNITS, Activity
from clbgs.declarations.planes import Grid
from clbgs.declarations.pose import Pose, Track
from clbgs.engine.model import Job, Model
from clbgs.opencl.region import region_buffer
from clbgs.opencl.runtime import Runtime
from clbgs.opencl.transfers import open_link
from clbgs.reference import registration
from clbgs.reference.asilk import learning, light, observing, output, viewing
from clbgs.stages.network import by_pixel
from clbgs.stages.registration import patch_grid


def assert_close(actual, expected, tolerance, what, excused=0.004):
    """A few values may fall the other side of a threshold."""
    wrong = ~(np.abs(np.asarray(actual, float) - expected) <= tolerance)
    assert wrong.sum() <= excused * wrong.size + (excused > 0), f"{what}: {np.argwhere(wrong)[:5].tolist()}"


class LockStep:
    def __init__(self, video, device, **parameters):
        self.video, self.runtime, self.counters = video, Runtime(device), {"frames": 0, "owed_pace": 0}
        frames = FrameFormat(*video.frames.shape[1:], video.frames.dtype)
        self.algorithm = clbgs.BackgroundSubtractorASILK.ALGORITHM(
            clbgs.BackgroundSubtractorASILK(**parameters).getParameters(), frames
        )
        design = self.algorithm.design(self.runtime.hardware)
        self.model = Model(self.runtime, design, frames, video.value_range, {})
        self.memory = {memory.name: memory for memory in design.memory()}
        self.scale, self.size = self.algorithm.scale, frames.size
        self.working, self.events = self.size.reduced(self.scale), set()

    def read(self, name):
        values = self.model.read(self.memory[name]).astype(float)
        return values.transpose(1, 0, 2) if name in ("scene", "spare", "picture", "aligned") else values

    def run(self, learning_rates):
        links = [open_link(self.runtime) for _ in range(3)]
        roi = self.video.roi if self.video.roi is None else region_buffer(self.runtime.context, self.video.roi)
        for (frame, known, colours, judged, fixed), rate in zip(self.video, cycle(learning_rates)):
            self.counters["frames"] += 1
            turn = self.algorithm.turn(self.counters, rate if self.counters["frames"] > 1 else None)
            mask = np.empty(self.size, np.uint8)
            job = Job(
                links[0].send(frame), roi, known if known is None else links[1].send(known), links[2].reserve(mask)
            )
            levels, judged = np.moveaxis(colours.reshape(frame.shape), 2, 0).astype(float), judged.reshape(self.size)
            labels = self.check_frame(
                lambda routine, t=turn, j=job: self.model.run([t._replace(routines=(routine,))], j),
                turn,
                levels,
                judged,
            )
            links[2].request(), links[2].receive()
            assert_close(mask, np.where(judged, labels, fixed.reshape(self.size)), 0, "mask")
        return self

    def check_frame(self, run, turn, levels, judged):
        step, following = turn.steps
        scene, kept, last_light = self.read("scene"), self.read("pose")[1], self.read("light")
        run("reduce")
        picture = self.read("picture")
        assert_close(picture, viewing.reduce_frame(levels, judged, self.scale), 1, "picture", 0)
        run("register")
        pose = self.read("pose")[0]
        self.check_registration(scene, picture, kept, pose, following)
        run("observe")
        found = self.read("light")
        expected = light.survey_light(scene, picture, pose, last_light, self.working, step)
        assert_close(
            found, expected, np.where(np.isin(range(len(found)), (Light.MEAN, Light.CONTRAST)), 0.3, 0.003), "light", 0
        )
        pose = self.read("pose")[0]  # a restart clears it
        self.events |= {flag.name for flag in (Pose.IS_WARPED, Pose.IS_CARRIED, Pose.IS_LOST) if pose[flag]}
        self.events |= {flag.name for flag in (Light.IS_RELIT, Light.RESTARTS, Light.IS_SUSPENDED) if found[flag]}
        sight, active = self.check_observation(scene, picture, pose, found, step)
        run("judge")
        odds, backdrop = self.read("odds"), self.read("backdrop")[0]
        run("write mask")
        watched = np.full(self.size, True) if self.video.roi is None else self.video.roi != 0
        labels, backdrop = output.write_mask(
            sight, odds, levels, watched, judged, backdrop, self.scale, pose, found, step
        )
        assert_close(self.read("backdrop")[0], backdrop, 2, "backdrop", 0.01)
        if step.learns:
            run("learn")
            expected = scene if found[Light.IS_SUSPENDED] else learning.learn(sight, odds[0], active, found, step)
            assert_close(np.abs(self.read("scene") - expected).max(0), 0, 1, "learning")
        return labels

    def check_registration(self, scene, picture, kept, pose, following):
        tracks = self.read("tracks")[: np.prod(patch_grid(self.working))]
        if len(tracks):
            expected = np.array(
                [
                    registration.track(scene, picture, SCENE_LAYOUT, kept, track[:2], follows=following.follows)
                    for track in tracks
                ]
            )
            matter = np.maximum(tracks[:, Track.LIKENESS], expected[:, Track.LIKENESS]) > 0.6
            assert_close(np.abs(tracks - expected).max(1) * matter, 0, 0.02, "tracks", 0.1)
        expected = registration.fit_pose(tracks, kept, np.array(self.working[::-1]), follows=following.follows)
        units = np.ones(len(pose))
        units[: Pose.IS_WARPED] = np.tile([30, 30, 1, 30, 30, 1, 900, 900, 1], 5)
        assert_close(pose * units, expected * units, 0.05, "pose", 0)

    def check_observation(self, scene, picture, pose, found, step):
        is_copied = pose[Pose.IS_CARRIED] or (found[Light.IS_RELIT] and not step.learns)
        sight = observing.Sight(
            self.read("spare" if is_copied else "scene"), self.read("aligned") if pose[Pose.IS_WARPED] else picture
        )
        assert_close(sight.picture, viewing.aligned_picture(picture, pose, self.working), 2, "warp")
        assert_close(sight.scene, viewing.current_scene(scene, sight.picture, pose, found), 2, "carry and light")
        scores, evidence = sight.scores_and_evidence(step, found)
        assert_close(self.read("scores") / SCORE_UNITS, scores, 0.01, "scores")
        assert_close(self.read("evidence"), evidence, 1, "evidence")
        cells = self.read("cells") == Activity.ACTIVE
        np.testing.assert_array_equal(cells, observing.active_cells(self.read("evidence"), self.working))
        active = np.kron(cells, np.ones((CELL, CELL), bool))
        cues = by_pixel(self.model.read(self.memory["cues"])).transpose(2, 0, 1) / VALUE_UNITS
        assert_close(
            (np.abs(cues - sight.cues(step, pose, found)) * active).max(0), 0, 0.002 + 0.5 / VALUE_UNITS, "cues"
        )
        return sight, active


parameters = st.fixed_dictionaries(
    {},
    optional={
        "sensitivity": st.sampled_from([0.4, 3.0]),
        "holdFrames": st.sampled_from([0, 3]),
        "detectShadows": st.booleans(),
        "followCamera": st.booleans(),
    },
)
SIZES = ((1, 1), (5, 1), (3, 35), (17, 16), (26, 41))


@settings(max_examples=settings().max_examples // 2)
@given(video=footage(12, SIZES, unrest=0.05), parameters=parameters, learning_rates=rates)
def test_every_stage_follows_its_oracle(device, video, parameters, learning_rates):
    LockStep(video, device, **parameters).run(learning_rates)


@pytest.mark.parametrize("downscale", [2, 3])
@settings(max_examples=settings().max_examples // 5)
@given(video=footage(10, SIZES[::2], [(3, np.uint8)], 0.05), parameters=parameters, learning_rates=rates)
def test_so_it_does_at_a_reduced_scale(device, downscale, video, parameters, learning_rates):
    LockStep(video, device, downscale=downscale, **parameters).run(learning_rates)


@pytest.mark.parametrize("downscale", [1, 2])
def test_so_it_does_through_ageing_motion_light_and_a_cut(device, downscale):
    size = Grid(56 * downscale, 72 * downscale)
    hills, elsewhere = Hills(size, grain=downscale), Hills(size, seed=1, grain=downscale)
    pictures = [hills.seen() for _ in range(36)]
    pictures += [hills.seen(right=1.7 * downscale * time, turn=0.2 * time) for time in range(8)]
    pictures += [1.3 * pictures[-1]] * 3 + [elsewhere.seen()] * 5
    frames = np.array(pictures) + np.random.default_rng(0).normal(0, 1.5, np.shape(pictures))
    for time, frame in enumerate(frames[30:]):
        frame[20:32, time : time + 10] = 20, 30, 220
    video = Footage(encode(frames.clip(0, 255), np.uint8), None, [None] * len(frames))
    checked = LockStep(video, device, downscale=downscale).run([None])
    assert checked.events == {"IS_WARPED", "IS_CARRIED", "IS_LOST", "IS_RELIT", "RESTARTS", "IS_SUSPENDED"}


@pytest.mark.parametrize("downscale", [2, 4])
@pytest.mark.parametrize("region", [np.s_[:], np.s_[9:70, 37:150]])
def test_so_it_does_for_an_old_model_in_new_light_even_when_frozen(device, downscale, region):
    """A CPU has shortcuts for whole squares, for old and quiet cells, and for what lies outside a region."""
    size = Grid(80, 200)
    frames = Hills(size, grain=downscale).seen() + np.random.default_rng(0).normal(0, 1.5, (18, *size, 3))
    frames[14:] *= 1.2
    for time, frame in enumerate(frames[8:]):
        frame[20:36, 60 + time : 80 + time] = 20, 30, 220
    roi = np.zeros(size, np.uint8)
    roi[region] = 1
    video = Footage(encode(frames.clip(0, 255), np.uint8), None if roi.all() else roi, [None] * len(frames))
    checked = LockStep(video, device, downscale=downscale).run([0.016] * 14 + [0.0, 0.016])
    assert checked.events == {"IS_RELIT"}


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_so_it_does_for_deep_frames_at_a_reduced_scale(device, dtype):
    frames = encode(palette_video(0, 4, (9, 75), channels=1, unrest=0.05), dtype)
    LockStep(Footage(frames, None, [None] * len(frames)), device, downscale=2).run([None])
