import numpy as np
from contract import scene
from hypothesis import given
from hypothesis import strategies as st

from clbgs import BackgroundSubtractorASILK
from clbgs.algorithms.judged.weights import WEIGHTS
from clbgs.declarations.algorithm import Turn
from clbgs.declarations.asilk import CUES, JUDGE, RESULTS
from clbgs.declarations.design import Design
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layers import CELL, GREATEST_VALUE, VALUE_UNITS, Activity, Layer, wire
from clbgs.declarations.planes import Grid, Table
from clbgs.engine.model import Job, Model
from clbgs.opencl.runtime import Runtime
from clbgs.reference.network import run_network
from clbgs.stages.network import BLOCK, Network, by_pixel, input_table

SHALLOW = Layer(2, 32), Layer(2, 16), Layer(3, 16, spreads=True), Layer(3, 16, spreads=True)


def random_weights(rng, layers, inputs, results):
    weights = {}
    for number, (layer, _, before, projected) in enumerate(wire(layers, inputs, results)):
        shapes = {"weight": (layer.outputs, before, layer.side, layer.side), "bias": (layer.outputs,)}
        shapes |= {"projection": (4 * projected, layer.outputs), "projection_bias": (4 * projected,)}
        weights |= {
            f"{number}.{name}": rng.normal(0, np.prod(shape[1:]) ** -0.5, shape) for name, shape in shapes.items()
        }
    return weights


@given(
    seed=st.integers(0, 2**16),
    grid=st.sampled_from([Grid(16, 16), Grid(32, 48), Grid(48, 176)]),
    shape=st.sampled_from([(JUDGE, CUES), (SHALLOW, 8)]),
    loudness=st.sampled_from([VALUE_UNITS, GREATEST_VALUE]),
)
def test_the_layers_equal_the_oracle_as_cells_wake_and_fall_quiet(device, seed, grid, shape, loudness):
    rng, (layers, inputs) = np.random.default_rng(seed), shape
    weights = random_weights(rng, layers, inputs, RESULTS)
    source, cells = input_table("source", grid, inputs), Table("cells", np.uint8, grid.reduced(CELL))
    results = Table("results", np.float32, (RESULTS, *grid))
    design = Design({"run": Network(layers, inputs, RESULTS, weights).launches(source, cells, results)})
    model = Model(Runtime(device), design, FrameFormat(*grid, 1, np.dtype(np.uint8)), None, {})
    was_active = np.zeros(cells.shape, bool)
    for share in (1, 0.5, 0.15, 0):
        values = (loudness * rng.normal(size=(inputs, *grid))).round().clip(-GREATEST_VALUE, GREATEST_VALUE)
        active = rng.random(cells.shape) < share
        model.write(source, values.reshape(-1, 2, grid.height, grid.width // BLOCK, BLOCK).transpose(2, 3, 0, 4, 1))
        model.write(cells, np.where(active, Activity.ACTIVE, was_active * Activity.STALE))
        model.run([Turn((), ("run",))], Job())
        np.testing.assert_array_equal(model.read(results), run_network(layers, weights, values / VALUE_UNITS, active))
        was_active = active


def test_rounding_moves_the_shipped_judges_odds_by_little():
    subtractor, frames = BackgroundSubtractorASILK(), [*scene(20), *scene(3, with_object=True)]
    subtractor.applyBatch(frames)
    cues, cells, odds = map(subtractor._engine.fetch, ("cues", "cells", "odds"))
    with np.load(WEIGHTS) as weights:
        source = by_pixel(cues).transpose(2, 0, 1) / VALUE_UNITS
        trained = run_network(JUDGE, weights, source, cells == Activity.ACTIVE, rounds=False)
    assert np.ptp(trained) > 10
    np.testing.assert_allclose(odds, trained, atol=0.1)


def test_the_shipped_weights_are_plain_arrays_under_a_megabyte():
    assert WEIGHTS.stat().st_size < 10**6
    with np.load(WEIGHTS, allow_pickle=False) as weights:
        assert all(np.isfinite(values).all() for values in weights.values())
