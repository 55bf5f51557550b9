"""ASILK's memory and settings, which its kernels, oracle, migration and training share."""

from enum import IntEnum
from typing import NamedTuple

from clbgs.declarations.layers import Layer

SLOTS, CUES, RESULTS = 4, 32, 2
# What a 16-bit field counts in.
LEVEL_UNITS, SHARE_UNITS, AGE_UNITS, SCORE_UNITS = 64, 16384, 16, 256
# The judge's results are log odds of an object and of a shadow, plus this, so that a quiet cell's zeros say no.
ODDS_OFFSET = 10
# Log odds by which learning doubts the judge. Going on where it is unsure dissolves a false patch, before the model
# that is frozen under the patch comes to bear it out.
CAUTION = 1.2
GLIMPSE = 8  # frames

JUDGE = (
    Layer(2, 16),
    Layer(2, 16),
    Layer(3, 32),
    Layer(2, 32),
    Layer(3, 32),
    Layer(2, 48),
    Layer(3, 48),
    Layer(3, 48, spreads=True),
    Layer(3, 32, spreads=True),
    Layer(3, 16, spreads=True),
    Layer(3, 16, spreads=True),
)


class Field(IntEnum):
    """Of the scene's canvas. A colour is three fields: luma, blueness and redness."""

    BACKGROUND = 0  # the mean colour
    RECENT = 3  # that of the last few frames
    PREVIOUS = 6
    SLOT = 9  # SILK's vectors
    WEIGHT = SLOT + 3 * SLOTS
    SPREAD = WEIGHT + SLOTS  # the usual distance to the nearest slot
    UNREST = SPREAD + 1  # to the previous colour
    DEVIATION = SPREAD + 2  # to the background
    BELIEF = SPREAD + 3  # the last verdict
    HABIT = SPREAD + 4  # its running mean
    SEEN = SPREAD + 5  # frames learned; 0 for unknown ground
    AVERAGED = SPREAD + 6  # frames in the background's mean
    SETTLED = SPREAD + 7  # frames for which another colour has stood here as no object, or on glimpsed ground
    UNFOUNDED = SPREAD + 8  # frames for which an object has looked like the background
    HELD_LOW = SPREAD + 9  # frames under an object, in two parts of 15 bits
    HELD_HIGH = SPREAD + 10
    OPACITY = SPREAD + 11  # the background's alpha
    # These and UNREST learn whatever the verdict, so that a false one cannot go on confirming itself.
    BLIND_LUMA = SPREAD + 12
    BLIND_DEVIATION = SPREAD + 13
    LIVED = SPREAD + 14  # frames in view
    FIELDS = SPREAD + 15


class Channel(IntEnum):
    """Of a picture's canvas."""

    LUMA = 0
    BLUENESS = 1
    REDNESS = 2
    ALPHA = 3
    VALID = 4
    PICTURE_FIELDS = 5


class Light(IntEnum):
    """What holds for the whole of a frame."""

    GAIN = 0  # of blue, green and red
    COLOUR_KEPT = 3  # 0 when the camera has turned grey
    IS_RELIT = 4
    MEAN = 5  # of the background's luma
    CONTRAST = 6
    TUMULT = 7  # how far the usual pixel is from its background, in deviations
    RESTARTS = 8
    IS_SUSPENDED = 9  # the view is lost, so the frame is neither judged nor learned
    DOUBT = 10  # the rest are kept from one learned frame to the next
    PHASE = 11
    BRIGHTENING = 12  # the recent gain, less 1
    LIGHT_VALUES = 13


class Step(NamedTuple):
    learns: int = 1
    pace: float = 1.0  # of forgetting, as a multiple of the usual
    hold: int = 2000
    is_first: int = 0
    first_age: float = 1.0
    keenness: float = 1.0  # a factor on differences
    bias: float = 0.0  # added to the log odds
    caution: float = 0.0  # taken from them for learning
    glimpse: float = 0.0  # ground that was learned for fewer frames yields to what stands still on it
    fineness: float = 0.0  # log2 of the frame's pixels to a working pixel's side
    shadow_label: int = -1  # negative when shadows are not marked
    darkest_shadow: float = 0.35
