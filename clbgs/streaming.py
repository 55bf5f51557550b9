"""Overlaps reading and uploading each frame with the work on the one before."""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from clbgs.arguments import deliver
from clbgs.engine import Engine
from clbgs.frames import Clip, read_frame
from clbgs.opencl.loader import cl
from clbgs.opencl.transfers import Link, Upload, open_link


class _Ahead(NamedTuple):
    image: object
    clip: Clip | None
    upload: Upload | None  # None for what `apply` handles better: no frame, or one on the device


def stream_masks(
    images: Iterable[object],
    engine: Engine,
    admit: Callable[[Clip], None],
    enqueue: Callable[[Clip, Upload, cl.Buffer], None],
    apply: Callable[[Any], Any],
) -> Iterator[Any]:
    """One frame is read ahead, but its kernels start only when its mask is asked for.

    So the model is never ahead of the masks yielded, and nothing runs while the caller has control.
    """
    source = iter(images)
    may_reuse_its_array = not isinstance(images, list | tuple | np.ndarray)
    links: list[Link] = []
    turns = cycle((0, 1))

    def read_ahead() -> _Ahead | None:
        for image in source:
            clip = read_frame(image)
            if clip is None or not isinstance(clip.pixels, np.ndarray):
                return _Ahead(image, clip, None)
            admit(clip)
            if not links:
                links.extend(open_link(engine.runtime, own_queue=own) for own in (True, True, False))
            samples = clip.format.to_samples(clip.pixels)
            return _Ahead(image, clip, links[next(turns)].send(samples, detach=may_reuse_its_array))
        return None

    ahead = read_ahead()
    while ahead is not None:
        image, clip, upload = ahead
        if clip is None or upload is None:
            yield apply(image)
            ahead = read_ahead()
            continue
        mask, failure = np.empty(clip.format.size, np.uint8), None
        with engine:
            enqueue(clip, upload, links[2].reserve(mask))
            links[2].request()
            try:
                ahead = read_ahead()
            except BaseException as caught:  # the frame in flight is in the model, so its mask is owed first
                failure = caught
            links[2].receive()
        yield deliver(mask, image, None)
        if failure is not None:
            raise failure
