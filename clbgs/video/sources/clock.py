"""Turns timestamps into times that start at 0 and always rise."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise

_WITNESSES = 2  # the later stamps that judge an odd one
_ORDINARY_STEP = 4  # periods


class Clock:
    """A time is its stamp plus an offset, which changes only when the recorder's clock starts again.

    A stamp that is missing or out of order gets a time between its neighbours', and shifts no other.
    """

    def __init__(self, rate: float, start: float = 0.0) -> None:
        self._period = 1 / rate
        self._now = start - self._period
        self.offset: float | None = None

    def timed[T](self, items: Iterable[T], stamp_of: Callable[[T], float | None]) -> Iterator[tuple[float, T]]:
        """It reads ahead only past an odd stamp, so live frames do not wait."""
        source, ahead = iter(items), deque[T]()
        while ahead or _fill(ahead, source, 1):
            item = ahead.popleft()
            stamp = stamp_of(item)
            if stamp is not None and self.offset is None:
                self.offset = self._now + self._period - stamp
            if stamp is None or self.offset is None:
                self._now += self._period
            elif 0 < stamp + self.offset - self._now < _ORDINARY_STEP * self._period:
                self._now = stamp + self.offset
            else:
                _fill(ahead, source, _WITNESSES)
                later = [each + self.offset for each in map(stamp_of, ahead) if each is not None]
                self._now, shift = self._judge(stamp + self.offset, later)
                self.offset += shift
            yield self._now, item

    def _judge(self, claimed: float, later: list[float]) -> tuple[float, float]:
        """The time of an odd stamp, and how far the offset moves."""
        now, expected = self._now, self._now + self._period
        is_witnessed = len(later) == _WITNESSES
        if claimed > now and not (is_witnessed and all(now < time < claimed for time in later)):
            return claimed, 0
        if is_witnessed and later[-1] <= now and all(a < b for a, b in pairwise([claimed, *later])):
            return expected, expected - claimed
        return min([expected, *((now + time) / 2 for time in later if time > now)]), 0


def _fill[T](ahead: deque[T], source: Iterator[T], length: int) -> bool:
    ahead.extend(islice(source, length - len(ahead)))
    return bool(ahead)
