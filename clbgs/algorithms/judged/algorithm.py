"""From ASILK's parameters to each frame's work."""

import math

from clbgs.algorithms.judged.design import asilk_design, working_scale
from clbgs.algorithms.judged.migration import FROM_VERSION_1
from clbgs.algorithms.judged.weights import shipped_judge
from clbgs.declarations.algorithm import Algorithm, Counters, Turn
from clbgs.declarations.asilk import CAUTION, GLIMPSE, Step
from clbgs.declarations.design import Design, Hardware
from clbgs.stages.network import Network
from clbgs.stages.registration import Following

_USUAL_RATE = 1 / 500
# A slower pace makes updates rarer, not lighter, since 16-bit fields would round them away.
_SLOWEST_PACE = 0.25
_AGE_OF_A_GIVEN_BACKGROUND = 100
_JUDGING = ("reduce", "register", "observe", "judge", "write mask")
_LEARNING = (*_JUDGING, "learn")


class Asilk(Algorithm):
    NAME = "ASILK"
    MIGRATIONS = (FROM_VERSION_1,)
    CLIPS_LEVELS = True
    RESTART_CAUSES = (
        "the view changed beyond what can be followed",
        "the camera was moved, and followCamera is off",
        "the lights were switched on or off",
    )

    @property
    def scale(self) -> int:
        return working_scale(self.frames.size, self.settings.downscale)

    def judge(self) -> Network:
        return shipped_judge()

    def design(self, hardware: Hardware) -> Design:
        return asilk_design(self.frames, self.scale, self.judge())

    def initial_counters(self) -> Counters:
        return {"frames": 0, "owed_pace": 0}

    def least_contrast(self) -> float:
        return 4

    def turn(self, counters: Counters, rate: float | None) -> Turn:
        settings, learns = self.settings, rate != 0
        pace = (1 / settings.history if rate is None else rate) / _USUAL_RATE
        if pace < _SLOWEST_PACE:
            updates, counters["owed_pace"] = divmod(counters["owed_pace"] + pace / _SLOWEST_PACE, 1)
            pace = updates * _SLOWEST_PACE
        step = Step(
            learns,
            pace,
            int(min(settings.holdFrames, 1 / rate)) if rate else settings.holdFrames,
            is_first=counters["frames"] == 1,
            keenness=settings.sensitivity**0.7,
            bias=math.log(settings.sensitivity),
            caution=CAUTION,
            glimpse=GLIMPSE if rate is None else 0,
            fineness=math.log2(self.scale),
            shadow_label=settings.shadowValue if settings.detectShadows else -1,
            darkest_shadow=settings.shadowThreshold,
        )
        return Turn((step, Following(settings.followCamera, learns)), _LEARNING if learns else _JUDGING)

    def adoption(self, counters: Counters) -> Turn:
        return Turn((Step(is_first=True, first_age=_AGE_OF_A_GIVEN_BACKGROUND), Following(False, True)), _LEARNING)
