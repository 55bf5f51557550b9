import numpy as np
import pytest
from footage import decode, footage, plain_footage, state_of
from hypothesis import given
from hypothesis import strategies as st

import clbgs
from clbgs.algorithms.ilk import slots_for
from clbgs.reference.silk import KernelExpansions

# The kernel's exponential is within 4e-6 of the true one, and float32 sums of some 20 terms add less.
SCORE_ERROR = 3e-5
EVERY_FRAME = {"interval": 1, "warmUp": False}

constants = st.fixed_dictionaries(
    {
        "sigma": st.sampled_from([3.0, 8.0, 25.0]),
        "tau": st.sampled_from([0.002, 0.05, 0.6]),
        "C": st.sampled_from([0.02, 0.3, 1.0]),
        "margin": st.sampled_from([0.7, 1.0]),
    }
)


def expansions_in(subtractor):
    state = state_of(subtractor)
    weights = state["weights"][:, 0].astype(float) * state["scales"][:, 0]
    oracle = KernelExpansions(len(weights), 1, weights.shape[1])
    oracle.weights, oracle.vectors = weights, decode(state["vectors"]).reshape(*weights.shape, -1).astype(float)
    return oracle


@pytest.mark.filterwarnings("ignore:.*will come to mark")
@given(
    video=footage(length=50),
    learning=constants,
    slots=st.sampled_from([3, 20]),
    threshold=st.sampled_from([0.05, 0.37]),  # not C (1 - tau), which one equal sample scores exactly
)
def test_each_frame_moves_the_state_as_the_oracle_does(device, video, learning, slots, threshold):
    subtractor = video.subtractor(
        clbgs.BackgroundSubtractorSILK, device, bufferSize=slots, threshold=threshold, **learning, **EVERY_FRAME
    )
    oracle = KernelExpansions(video.frames[0, ..., 0].size, video.frames.shape[3], slots)
    excused = []
    for frame, known, colours, judged, fixed in video:
        mask = subtractor.apply(frame, knownForegroundMask=known).ravel()
        scores, aged = oracle.score(colours, learning["sigma"]), oracle.weights * (1 - learning["tau"])
        np.testing.assert_allclose(subtractor.getScoreImage().ravel()[judged], scores[judged], atol=SCORE_ERROR)
        clear = ~judged | (np.abs(scores - threshold) > SCORE_ERROR)
        np.testing.assert_array_equal(mask[clear], np.where(judged, 255 * (scores < threshold), fixed)[clear])

        newcomers = oracle.learn(colours, **learning, where=judged)
        kernel = expansions_in(subtractor)
        np.testing.assert_allclose(np.sort(kernel.weights), np.sort(oracle.weights), atol=SCORE_ERROR)
        # Which sample leaves is open to rounding only where the two lightest, newcomer included, nearly tie.
        differs = ((kernel.vectors != oracle.vectors).any(axis=2) & (oracle.weights > SCORE_ERROR)).any(axis=1)
        lightest = np.sort(np.column_stack([aged, newcomers]))
        assert (lightest[differs, 1] - lightest[differs, 0] < SCORE_ERROR).all()
        excused.append(differs | ~clear)
        oracle = kernel
    assert np.sum(excused) <= 2 + 0.02 * np.size(excused)


def test_a_free_run_keeps_to_the_oracle(device):
    learning = {"sigma": 8.0, "tau": 0.05, "C": 1.0, "margin": 1.0}
    video = plain_footage(400)  # long enough for the stored weights to be rescaled
    subtractor = clbgs.createBackgroundSubtractorSILK(preset="paper", device=device)
    oracle = KernelExpansions(video.frames[0, ..., 0].size, 3, 20)
    errors = []
    for frame, _, colours, _, _ in video:
        subtractor.apply(frame)
        errors.append(np.abs(subtractor.getScoreImage().ravel() - oracle.score(colours, 8.0)))
        oracle.learn(colours, **learning)
    assert np.mean(np.array(errors) > SCORE_ERROR) < 0.01


@given(
    video=footage(length=90, formats=[(3, np.uint8)]),
    sigma=st.sampled_from([3.0, 8.0, 25.0]),
    tau=st.sampled_from([0.05, 0.3]),
)
def test_ilk_is_within_its_tolerance_of_never_dropping_a_sample(device, video, sigma, tau):
    subtractor = video.subtractor(clbgs.BackgroundSubtractorILK, device, sigma=sigma, tau=tau)
    oracle = KernelExpansions(video.frames[0, ..., 0].size, 3, None)
    for frame, known, colours, judged, _ in video:
        subtractor.apply(frame, knownForegroundMask=known)
        scores = subtractor.getScoreImage().ravel()
        np.testing.assert_allclose(scores[judged], oracle.score(colours, sigma)[judged], atol=subtractor.tolerance)
        oracle.learn(colours, sigma, tau, 1.0, 1.0, judged)


def test_ilk_stays_within_its_tolerance_long_after_its_buffer_is_full(device):
    frames = np.random.default_rng(0).normal(120, 9, (600, 2, 9, 3)).astype(np.uint8)
    subtractor, oracle = clbgs.createBackgroundSubtractorILK(device=device), KernelExpansions(18, 3, None)
    for frame in frames:
        subtractor.apply(frame)
        np.testing.assert_allclose(
            subtractor.getScoreImage().ravel(), oracle.score(frame.reshape(-1, 3), 8.0), atol=1e-3
        )
        oracle.learn(frame.reshape(-1, 3), 8.0, 0.05, 1.0, 1.0)
    assert (oracle.weights > 0).sum(axis=1).min() > slots_for(0.05, 1.0, 1e-3)


@given(seed=st.integers(0, 2**16), learning=constants, slots=st.integers(1, 40), spread=st.sampled_from([2, 30, 1000]))
def test_theorem_1_bounds_what_truncation_loses(seed, learning, slots, spread):
    points = np.random.default_rng(seed).normal(0, spread, (150, 1, 2))
    ilk = KernelExpansions(1, 2, None)
    for point in points:
        ilk.learn(point, **learning)
    dropped = np.argsort(ilk.weights[0])[:-slots]
    vectors, weights = ilk.vectors[0, dropped], ilk.weights[0, dropped]
    gram = np.exp(-np.square(vectors[:, None] - vectors).sum(axis=2) / (2 * learning["sigma"] ** 2))
    bound = (1 - learning["tau"]) ** (slots + 1) / learning["tau"] * learning["C"]
    assert np.sqrt(weights @ gram @ weights) <= weights.sum() * (1 + 1e-9) <= bound * (1 + 1e-8)


@pytest.mark.parametrize(("tau", "C", "tolerance"), [(0.05, 1, 1e-3), (0.002, 0.02, 1e-3), (0.5, 3, 1e-6)])
def test_ilk_takes_the_least_buffer_that_theorem_1_allows(tau, C, tolerance):
    slots = slots_for(tau, C, tolerance)
    assert (1 - tau) ** (slots + 1) * C / tau <= tolerance < (1 - tau) ** slots * C / tau


def test_ilk_refuses_a_buffer_past_the_limit():
    subtractor = clbgs.createBackgroundSubtractorILK()
    with pytest.raises(clbgs.ParameterError, match="Raise tau or tolerance"):
        subtractor.setTau(1e-5)
    assert subtractor.getTau() == 0.05


def test_the_background_is_the_commoner_of_two_colours(device):
    subtractor = clbgs.createBackgroundSubtractorSILK(device=device, C=0.02, tau=0.002, sigma=8.0, **EVERY_FRAME)
    for time in range(100):
        subtractor.apply(np.full((3, 19, 3), 200 if time % 4 == 0 else 60, np.uint8))
    assert (subtractor.getBackgroundImage() == 60).all()
