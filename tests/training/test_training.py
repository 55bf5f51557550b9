"""What needs the [train] extra."""

import numpy as np
import pytest
from click.testing import CliRunner
from contract import scene

from clbgs.algorithms.judged.weights import WEIGHTS, read_weights
from clbgs.cli import main
from clbgs.declarations.asilk import CUES, JUDGE, RESULTS
from clbgs.declarations.layers import CELL
from clbgs.reference.network import run_network

torch = pytest.importorskip("torch")
cv2 = pytest.importorskip("cv2")

from clbgs.training.judge import Judge  # noqa: E402
from clbgs.training.selection import subtractor_with  # noqa: E402


@pytest.mark.parametrize("share", [1, 0.4])
def test_the_networks_oracle_equals_pytorch(share):
    torch.manual_seed(0)
    judge, cues, active = Judge(JUDGE, CUES, RESULTS), torch.randn(2, CUES, 48, 80), torch.rand(2, 1, 6, 10) < share
    with torch.no_grad():
        for value in judge.parameters():
            value += 0.05 * torch.randn_like(value)
        for _ in range(20):  # gives the normalisation statistics to fold in
            judge(cues, active.float())
        expected = judge.eval()(cues, active.float())[0].numpy()
    judged = np.kron(active[0, 0].numpy(), np.ones((CELL, CELL)))
    found = run_network(JUDGE, judge.export(3), cues[0].numpy(), active[0, 0].numpy(), rounds=False)
    np.testing.assert_allclose(found, (expected + 3) * judged, atol=2e-3)


def labelled_folder(folder):
    for part in ("input", "groundtruth"):
        (folder / part).mkdir(parents=True)
    for number, frame in enumerate(scene(30), 1):
        truth = np.zeros(frame.shape[:2], np.uint8)
        frame[20:40, number : number + 12] = truth[20:40, number : number + 12] = 255
        cv2.imwrite(str(folder / "input" / f"in{number:06}.png"), frame)
        cv2.imwrite(str(folder / "groundtruth" / f"gt{number:06}.png"), truth)
    (folder / "temporalROI.txt").write_text("1 30")
    return folder


def train(out, *arguments):
    result = CliRunner().invoke(main, ["train", "--steps", "8", "--out", str(out), *map(str, arguments)])
    assert result.exit_code == 0, result.output or result.exception
    with np.load(out) as weights:
        return result.output, dict(weights)


def test_a_seed_and_the_video_decide_the_weights_and_they_run(tmp_path):
    said, weights = train(tmp_path / "a.npz", labelled_folder(tmp_path / "walk"))
    assert "1 of 1 sequences" in said
    np.testing.assert_equal(train(tmp_path / "b.npz", tmp_path / "walk")[1], weights)
    said, synthetic = train(tmp_path / "c.npz")
    assert "0 of 0 sequences" in said
    assert not np.array_equal(synthetic["0.weight"], weights["0.weight"])
    eager = {**weights, "10.projection_bias": weights["10.projection_bias"] + 1000}
    subtractor = subtractor_with(eager)
    subtractor.applyBatch([scene(1)[0]] * 3)
    mask = subtractor.apply(scene(1, with_object=True)[0])
    assert mask[16:48, 16:48].all() and not mask[:8].any()  # even such a judge is not asked about quiet cells


def test_restored_weights_are_exported_as_they_were():
    judge, shipped = Judge(JUDGE, CUES, RESULTS), read_weights(WEIGHTS)
    judge.restore(shipped, 3)
    for name, values in judge.export(3).items():
        np.testing.assert_allclose(values, shipped[name].astype(np.float32), rtol=1e-4, atol=1e-6)


def test_refined_weights_stay_near_their_start(tmp_path):
    refined, shipped = train(tmp_path / "a.npz", "--start", WEIGHTS)[1], read_weights(WEIGHTS)
    assert refined.keys() == shipped.keys()
    assert 0 < max(np.abs(refined[name] - shipped[name]).max() for name in shipped) < 0.02


@pytest.mark.parametrize("fault", ["text", "missing", "shape", "nan"])
def test_a_start_that_is_not_the_judges_weights_is_refused(tmp_path, fault):
    weights, start = read_weights(WEIGHTS), tmp_path / "start.npz"
    bias = weights.pop("0.bias")
    np.savez(start, **weights, **{"shape": {"0.bias": bias[1:]}, "nan": {"0.bias": bias * np.nan}}.get(fault, {}))
    if fault == "text":
        start.write_text("words")
    result = CliRunner().invoke(main, ["train", "--start", str(start), "--out", str(tmp_path / "out.npz")])
    assert result.exit_code == 1 and "start.npz does not hold weights" in result.output
    assert not (tmp_path / "out.npz").exists()


def test_the_default_output_does_not_replace_the_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = WEIGHTS.copy(tmp_path / "judge.npz")
    result = CliRunner().invoke(main, ["train", "--steps", "8", "--start", str(start)])
    assert result.exit_code == 2 and "Give another --out" in result.output
    assert start.read_bytes() == WEIGHTS.read_bytes()
