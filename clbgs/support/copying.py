"""Copies large arrays on several cores, since one core fills a fraction of the bus to a GPU."""

import os
import threading
from collections import deque
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from clbgs.support.arrays import Array, parts

_LEAST_PART = 2**19  # bytes. Waking a thread takes about as long as copying fewer
_MOST_THREADS = min(4, os.process_cpu_count() or 1)


class _Copy(NamedTuple):
    waiting: deque[tuple[Array, Array]]
    finished: SimpleQueue[None]

    def take_parts(self) -> None:
        with suppress(IndexError):
            while True:
                np.copyto(*self.waiting.pop())
                self.finished.put(None)


def copy_array(destination: Array, source: Array) -> None:
    """The two have one shape and dtype. The caller takes the parts that no helper is free for."""
    count = min(_MOST_THREADS, source.nbytes // _LEAST_PART)
    if count < 2:
        np.copyto(destination, source)
        return
    if source.flags.c_contiguous and destination.flags.c_contiguous:
        destination, source = destination.reshape(-1), source.reshape(-1)
    length = parts(len(source), count)
    pieces = [slice(start, start + length) for start in range(0, len(source), length)]
    copy = _Copy(deque((destination[piece], source[piece]) for piece in pieces), SimpleQueue())
    for _ in pieces[1:]:
        _helpers().put(copy)
    copy.take_parts()
    for _ in pieces:
        copy.finished.get()


@cache
def _helpers() -> SimpleQueue[_Copy]:
    """Not an executor, which refuses work once the main thread has ended, though a camera's thread may go on."""
    requests = SimpleQueue[_Copy]()

    def serve() -> None:
        while True:
            requests.get().take_parts()

    for _ in range(_MOST_THREADS - 1):
        threading.Thread(target=serve, name="clbgs copying", daemon=True).start()
    return requests
