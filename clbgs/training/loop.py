"""The training loop."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from clbgs.declarations.asilk import CUES, JUDGE, ODDS_OFFSET, RESULTS
from clbgs.declarations.layers import CELL, VALUE_UNITS
from clbgs.evaluation.datasets import FOREGROUND, SHADOW, UNKNOWN
from clbgs.opencl.devices import DeviceRequest
from clbgs.opencl.runtime import Runtime
from clbgs.support.arrays import Array
from clbgs.training.drawing import SIDE, Chance, cv2
from clbgs.training.judge import Judge
from clbgs.training.library import Library
from clbgs.training.rehearsal import Question, Rehearsal
from clbgs.training.traces import LONE_SHADOW

BATCH = 10
# With few episodes running at once the judge memorises them, and never meets its own lasting mistakes.
_MOST_LIVE = 640
_RATE, _WARM_UP, _DECAY = 3e-3, 0.005, 0.8
# At a steady rate the weights wander round a good judge, and their mean is steadier than they are.
_REFINING_RATE, _UNAVERAGED_SHARE = 6e-4, 0.25
_DIFFERENCE_CUE, _BELIEF_CUE, _TELLING_DIFFERENCE = 6, 13, 0.85
# Where the processor lacks it, bfloat16 takes nine times as long as float32.
_HAS_BFLOAT16 = any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)


class Checkpoint(NamedTuple):
    step: int
    loss: float  # the mean since the last one
    weights: dict[str, Array]


def train(
    library: Library,
    steps: int,
    seed: int,
    device: DeviceRequest = None,
    checkpoints: int = 25,
    start: Mapping[str, Array] | None = None,
) -> Iterator[Checkpoint]:
    """From nothing, or refining the weights in `start`.

    It uses one thread, so that a seed gives the same weights again on the same machine.
    """
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(seed)
    runtime, rng = Runtime(device), np.random.default_rng(seed)
    live = [
        Rehearsal(runtime, library, Chance([seed, number])) for number in range(min(_MOST_LIVE, BATCH + steps // 16))
    ]
    judge = Judge(JUDGE, CUES, RESULTS)
    if start is not None:
        judge.restore(start, ODDS_OFFSET)
    matrices = [value for value in judge.parameters() if value.ndim == 2][:-1]
    others = [value for value in judge.parameters() if all(value is not matrix for matrix in matrices)]
    optimisers = (
        torch.optim.Muon(matrices, _RATE, weight_decay=0.03, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _RATE, weight_decay=0, fused=True),
    )
    forgetting = get_ema_multi_avg_fn(max(0, 1 - 400 / steps)) if start is None else None  # type: ignore[no-untyped-call]
    average = AveragedModel(judge, multi_avg_fn=forgetting, use_buffers=start is None)
    losses = []
    for step in range(1, steps + 1):
        chosen = [live[index] for index in rng.choice(len(live), BATCH, replace=False)]
        cues, active, labels = _batch([rehearsal.ask() for rehearsal in chosen])
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            results = judge(cues, active)
        is_judged = functional.interpolate(active, scale_factor=float(CELL))[:, 0]
        odds, shadow_odds = results.contiguous().float().unbind(1)
        loss = _loss(odds, shadow_odds, is_judged * _knowable(cues, labels), labels)
        judge.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(judge.parameters(), 1.0)
        done = step / steps
        rate = _RATE * min(1, (1.01 - done) / _DECAY) if start is None else _REFINING_RATE
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(1, done / _WARM_UP)
            optimiser.step()  # type: ignore[no-untyped-call]
        if step % 8 == 0 or step == steps:
            if done < _UNAVERAGED_SHARE:
                average.n_averaged.zero_()
            average.update_parameters(judge)
        for rehearsal, told in zip(
            chosen, torch.where(is_judged > 0, odds.detach(), -ODDS_OFFSET).numpy(), strict=True
        ):
            rehearsal.tell(told)
        losses.append(loss.item())
        if step * checkpoints // steps > (step - 1) * checkpoints // steps and average.n_averaged:
            assert isinstance(average.module, Judge)
            yield Checkpoint(step, float(np.mean(losses)), average.module.export(ODDS_OFFSET))
            losses.clear()


def _batch(questions: Sequence[Question]) -> tuple[Tensor, Tensor, Tensor]:
    cues = torch.empty((len(questions), SIDE, SIDE, CUES), dtype=torch.bfloat16 if _HAS_BFLOAT16 else torch.float32)
    for target, question in zip(cues, questions, strict=True):
        target.copy_(torch.from_numpy(question.cues * np.float32(1 / VALUE_UNITS)))
    active = torch.from_numpy(np.stack([question.active for question in questions])).float()[:, None]
    return cues.permute(0, 3, 1, 2), active, torch.from_numpy(np.stack([question.labels for question in questions]))


def _knowable(cues: Tensor, labels: Tensor) -> Tensor:
    """No weight for the middle of an object that was learned: it looks just like the background, and is not believed.

    A judge that is made to fill in such places learns to spread false patches over plain ground.
    """
    differs = (
        functional.max_pool2d(functional.avg_pool2d(cues[:, _DIFFERENCE_CUE, None].float(), 2), 2) > _TELLING_DIFFERENCE
    )
    is_near = functional.interpolate(functional.max_pool2d(differs.float(), 3, 1, 1), scale_factor=4.0)[:, 0]
    return 1 - (labels == FOREGROUND) * (cues[:, _BELIEF_CUE] < 0.3) * (1 - is_near)


def _loss(odds: Tensor, shadow_odds: Tensor, is_judged: Tensor, labels: Tensor) -> Tensor:
    """Cross entropy, and a soft F-measure for each picture, which lets small objects count."""
    is_object, is_lone = (labels == FOREGROUND).float(), (labels == LONE_SHADOW).float()
    known = (labels != UNKNOWN) * is_judged
    counted = known * (1 - 0.85 * is_lone)
    belief, truth = odds.sigmoid() * counted, is_object * counted
    overlap, total = (belief * truth).sum((1, 2)), (belief + truth).sum((1, 2))
    crowding = functional.avg_pool2d(functional.avg_pool2d(is_object[:, None], 4), 5, 1, 2)
    smallness = functional.interpolate(1 / (0.25 + 3 * crowding), scale_factor=4.0)[:, 0].clamp(min=1)
    entropy = functional.binary_cross_entropy_with_logits(
        odds, is_object, counted * torch.where(is_object > 0, smallness, 1)
    )
    shading = functional.binary_cross_entropy_with_logits(
        shadow_odds, (labels == SHADOW) + is_lone, known * (1 - 0.7 * is_object)
    )
    return 3 * entropy + 0.4 * shading + (1 - (2 * overlap + 10) / (total + 10)).mean()
