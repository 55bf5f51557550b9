"""`clbgs train`."""

from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

from clbgs.algorithms.judged.weights import read_weights
from clbgs.errors import error
from clbgs.support.atomic import replacing
lazy from clbgs.training.library import Library
lazy from clbgs.training.loop import train
lazy from clbgs.training.selection import merit

_CHECKPOINTS, _FINALISTS = 40, 5


@click.command("train")
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="judge.npz", help="The weights.")
@click.option("--start", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Refine these weights.")
@click.option("--steps", type=click.IntRange(min=1), default=60_000, help="Batches of 10 frames.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@click.option("--device", help="For the per-pixel model: gpu, cpu, an index, or part of a name.")
def command(
    folders: tuple[Path, ...], out: Path, start: Path | None, steps: int, seed: int, device: str | None
) -> None:
    """Train ASILK's judge on synthetic scenes, and on the labelled sequences in FOLDERS if there are any."""
    if find_spec("torch") is None:
        raise error("clbgs train needs PyTorch. Install clbgs with the [train] extra (pip install torch).")

    if start is not None and out.exists() and out.samefile(start):
        raise click.UsageError(f"The result would replace {start}, the weights to start from. Give another --out.")
    first = None if start is None else read_weights(start)
    library, best = Library(folders), -1.0
    click.echo(f"Training on synthetic scenes and {len(library.reels)} of {len(library.sequences)} sequences.")
    for step, loss, weights in train(library, steps, seed, device, _CHECKPOINTS, first):
        weights = {name: values.astype(np.float16) for name, values in weights.items()}
        is_finalist = first is None and step * _CHECKPOINTS > steps * (_CHECKPOINTS - _FINALISTS)
        score = merit(weights, library, min(1000, 20 + steps), device) if is_finalist else best
        click.echo(f"step {step}: loss {loss:.3f}" + f", merit {score:.3f}" * is_finalist)
        if score >= best:
            best = score
            with replacing(out) as new_file, new_file.open("wb") as file:
                np.savez(file, **weights)  # type: ignore[arg-type]
    click.echo(f"Wrote {out}")
