"""Copies large arrays on several cores, since one core fills a fraction of the bus to a GPU."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np

from clbgs.support.arrays import Array, parts

_LEAST_PART = 2**20  # bytes. Waking a thread takes about as long as copying fewer
_MOST_HELPERS = 3
_CORES = os.process_cpu_count() or 1
_helpers = ThreadPoolExecutor(_MOST_HELPERS, "clbgs copying")


def copy_array(destination: Array, source: Array) -> None:
    """The two have one shape and dtype. The caller takes the parts that no helper is free for."""
    count = min(_MOST_HELPERS + 1, _CORES, source.nbytes // _LEAST_PART)
    if count < 2:
        np.copyto(destination, source)
        return
    if source.flags.c_contiguous and destination.flags.c_contiguous:
        destination, source = destination.reshape(-1), source.reshape(-1)
    length = parts(len(source), count)
    waiting = deque(slice(start, start + length) for start in range(0, len(source), length))

    def take_parts() -> None:
        with suppress(IndexError):
            while part := waiting.pop():
                np.copyto(destination[part], source[part])

    offers: list[Future[None]] = []
    try:
        with suppress(RuntimeError):  # no helper starts once the main thread has ended, though a camera's may go on
            for _ in range(len(waiting) - 1):
                offers.append(_helpers.submit(take_parts))
        take_parts()
    finally:  # even after Ctrl-C, or a late helper would write over the next frame
        waiting.clear()
        taken = wait([offer for offer in offers if not offer.cancel()]).done
    for offer in taken:
        offer.result()
