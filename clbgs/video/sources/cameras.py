"""Cameras, by the index that cv2.VideoCapture gives them."""

import time
from collections.abc import Generator
from datetime import datetime

from clbgs.errors import require_cv2
from clbgs.video.sources.source import DEFAULT_RATE, Source, SourceFrame


class Camera(Source):
    is_live = True

    def __init__(self, index: int) -> None:
        self.label, self._index = f"camera {index}", index
        self._count, self._origin = 0, 0.0

    def frames(self, first: int = 0) -> Generator[SourceFrame]:
        cv2 = require_cv2("A camera")
        capture = cv2.VideoCapture(self._index)
        try:
            if not capture.isOpened():
                raise self.unreadable("there is no such camera, or it is in use, or access is denied")
            stated_rate = capture.get(cv2.CAP_PROP_FPS)
            self.rate = stated_rate if stated_rate > 0 else DEFAULT_RATE
            while (pixels := capture.read()[1]) is not None:
                now, number, self._count = time.monotonic(), self._count, self._count + 1
                if number == 0:
                    self._origin, self.started = now, datetime.now().astimezone()
                if number >= first:
                    yield SourceFrame(number, now - self._origin, pixels, self.name)
            raise self.unreadable("it stopped sending frames")
        finally:
            capture.release()
