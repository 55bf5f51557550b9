"""A clip's sound. It is always encoded anew, since MP4 cannot hold what most cameras record."""

from fractions import Fraction

import numpy as np

from clbgs.support.arrays import Array
from clbgs.video.extra import av

_RATE = 48_000
_SLACK = 0.05  # seconds by which stamps may waver without a gap being heard


class SoundTrack:
    def __init__(self, container: av.container.OutputContainer) -> None:
        self._container, self._stream = container, container.add_stream("aac", _RATE, layout="stereo")
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        self._samples = 0

    def add(self, time: float, sound: av.AudioFrame) -> None:
        """Gaps become silence, and what overlaps is left out, so that it keeps step with the picture."""
        if time < self._samples / _RATE - _SLACK:
            return
        self.keep_silent(time)
        kind = sound.format.name, sound.layout.name, sound.sample_rate
        if kind not in self._resamplers:
            self._resamplers[kind] = av.AudioResampler("fltp", "stereo", _RATE)
        for part in self._resamplers[kind].resample(sound):
            self._encode(part.to_ndarray())

    def keep_silent(self, until: float) -> None:
        if until > self._samples / _RATE + _SLACK:
            while (missing := min(round(until * _RATE) - self._samples, _RATE)) > 0:
                self._encode(np.zeros((2, missing), np.float32))

    def close(self) -> None:
        if self._samples:
            self._container.mux(self._stream.encode(None))

    def _encode(self, samples: Array) -> None:
        part = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        part.sample_rate, part.pts, part.time_base = _RATE, self._samples, Fraction(1, _RATE)
        self._samples += samples.shape[1]
        self._container.mux(self._stream.encode(part))
