"""Opens a container, with FFmpeg's log to hand."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from clbgs.video.extra import av


class FFmpegLog:
    """PyAV discards FFmpeg's log, since it can hang threads that it calls from. It is on while a reader is open."""

    _lock: ClassVar = threading.Lock()
    _readers: ClassVar = 0
    _level_before: ClassVar[int | None] = None

    @classmethod
    @contextmanager
    def enabled(cls) -> Iterator[None]:
        with cls._lock:
            if cls._readers == 0:
                cls._level_before = av.logging.get_level()
                av.logging.set_level(max(cls._level_before or 0, av.logging.ERROR))
                av.logging.set_skip_repeated(False)
            cls._readers += 1
        try:
            yield
        finally:
            with cls._lock:
                cls._readers -= 1
                if cls._readers == 0:
                    av.logging.set_level(cls._level_before)


logging.getLogger("libav").addHandler(logging.NullHandler())  # or what a decoder's threads say goes to the terminal
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def open_input(name: str, timeout: float | None, **options: str) -> av.container.InputContainer:
    # A transport stream may change its ids, and FFmpeg would take a clock that restarts for one that wraps round.
    options |= {"merge_pmt_versions": "1", "correct_ts_overflow": "0", "rtsp_flags": "prefer_tcp"}
    return av.open(name, "r", container_options=options, timeout=timeout)
