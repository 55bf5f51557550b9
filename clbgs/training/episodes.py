"""Short random scenes whose truth is known."""

from collections.abc import Iterator

import numpy as np

from clbgs.support.arrays import Array
from clbgs.training.actors import Actor
from clbgs.training.cameras import Lighting, Mount, Sensor
from clbgs.training.drawing import PIXELS, Chance, cv2
from clbgs.training.library import Library
from clbgs.training.settings import MadeSetting, RealSetting, Setting, in_world

_DRILL_SHARE, _REAL_SHARE = 0.45, 0.45


class Episode:
    """Most are short, since a young model is the hardest to judge by. A few are long enough for it to grow old."""

    def __init__(self, chance: Chance, library: Library, length: int | None = None) -> None:
        # A drill is a still view in which much comes and goes abruptly.
        self.is_drill = is_drill = length is None and chance.has(_DRILL_SHARE)
        lengths = (10, 50) if is_drill else (200, 600) if chance.has(0.08) else (22, 160)
        self.length = length = length or int(chance.scale(*lengths))
        self.fineness = 1 + chance.index(3) if chance.has(0.25) else 0
        self._mount = mount = Mount(chance)
        is_real = bool(library.reels) and chance.has(_REAL_SHARE) and not is_drill
        self._setting: Setting = (
            RealSetting(chance, library, length)
            if is_real
            else MadeSetting(chance, library, has_depth=mount.travels, is_still=is_drill)
        )
        crowd = chance.index(3) * chance.has(0.6) if is_real else 1 + chance.index(5) * chance.has(0.7) + 2 * is_drill
        kinds = ([False] * crowd + [True] * (chance.index(8) if self.fineness else 0)) * (1 + length // 130)
        self._actors = [
            Actor(
                chance,
                library,
                length,
                tiny=tiny,
                may_stop=not mount.travels,
                trails=chance.has(0.5 if self._setting.is_wet else 0.05),
                abrupt=chance.has(0.8 if is_drill else 0.05) and not mount.travels,
                escorted=mount.travels and number == 0 and chance.has(0.55),
            )
            for number, tiny in enumerate(kinds)
        ]
        self._lighting, self._sensor = Lighting(chance, length), Sensor(chance, length, self.fineness)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Each BGR frame with its labels."""
        for time in range(self.length):
            to_first = self._mount.to_first_frame(time)
            where, to_frame = cv2.transform(PIXELS, to_first[:2]), np.linalg.inv(to_first)
            picture, labels = self._setting.show(time, where)
            for actor in self._actors:
                actor.draw(time, to_frame, picture, labels)
            self._lighting.shine(time, in_world(where), picture)
            yield self._sensor.film(time, picture), labels
