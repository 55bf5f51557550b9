"""One object through time, and the spans in which it travels."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from operator import attrgetter
from statistics import median

from clbgs.video.activity.spans import Span
from clbgs.video.activity.travel import Sighting, Waypoint, judge, step_length

# In seconds.
_MEMORY = 6.0  # in which it must get somewhere
_PATIENCE = 2.0  # without a step, after which it has stopped and must travel anew
_SHORTEST_REST = 0.4
_LONGEST_HIDING = 10.0
_WAVERING = 1.0  # as it comes into view or turns, before its way is straight

_MOST_WAYPOINTS = 96
PROOF = 8.0  # the evidence at which sightings are one object, and not drops of rain that happen to line up

_CENTRE = attrgetter("sighting.centre")

Spanner = Callable[[Sighting], Span | None]


class Track:
    def __init__(self, sighting: Sighting, span_of: Spanner) -> None:
        self.last, self.velocity, self.sightings = sighting, (0.0, 0.0), 1
        self.evidence = 0.0
        self.largest = sighting.area
        self.travels = False
        self._waypoints = deque([Waypoint(sighting, span_of(sighting), False)], _MOST_WAYPOINTS)
        self._progress = sighting.instant.start  # when it last reached a new place
        self._route_start = sighting.instant.start
        self._hides_until = -math.inf  # a traveller, in its outline
        self._pace = 0.0  # the usual seconds between waypoints, once it has travelled

    def follow(self, sighting: Sighting, span_of: Spanner, diagonal: float, *, may_set_off: bool) -> Iterator[Span]:
        before, now = self.last, sighting.instant.start
        self._update_motion(sighting)
        waypoints, hides = self._waypoints, now < self._hides_until
        frame_time = now - before.instant.start
        if now - self._progress > max(_PATIENCE, 2.5 * frame_time) and not hides:
            self.travels = False
        step, latest = step_length(sighting), waypoints[-1].sighting
        # One that hides moves too little of the whole to shift its centre, but it shows in the outline as it comes out.
        stirs = hides and (sighting.moving or math.dist(sighting.corners, latest.corners) >= max(2, step))
        if math.dist(sighting.centre, latest.centre) < step and not stirs:
            return
        rest = before.instant.start - latest.instant.start
        is_jolt = rest >= _SHORTEST_REST and math.dist(sighting.centre, before.centre) > step + 0.5
        if rest > _PATIENCE and not hides:
            waypoints.clear()
            waypoints.append(Waypoint(before, span_of(before), False))
        while len(waypoints) > 3 and now - waypoints[0].sighting.instant.start > _MEMORY:
            waypoints.popleft()
        is_new_place = min(map(partial(math.dist, sighting.centre), map(_CENTRE, waypoints))) >= step
        waypoints.append(Waypoint(sighting, span_of(sighting), is_jolt))
        goes_on = is_new_place and self.evidence >= PROOF / 2 and (sighting.is_at_edge or sighting.advances_on(latest))
        if self.travels and (goes_on or stirs):
            yield from self._spans(len(waypoints) - 2, bridged=hides)
        elif self.evidence >= PROOF and (is_new_place or self._pace > 0):
            yield from self._try_route(diagonal, may_set_off=may_set_off)

    def _try_route(self, diagonal: float, *, may_set_off: bool) -> Iterator[Span]:
        """Only since it was last busy, or an old journey would vouch for a new twitch."""
        fresh = [waypoint for waypoint in self._waypoints if waypoint.sighting.instant.start >= self._progress]
        if len(fresh) < 3:
            return
        route = judge(fresh, diagonal, has_travelled=self._pace > 0)
        born, straight = (fresh[index].sighting.instant.start for index in (0, route.first))
        self._route_start = self.last.instant.start if fresh[-1].is_jolt else straight
        if route.is_travel and may_set_off:
            self.travels = True
            first = 0 if straight - born <= _WAVERING else route.first
            yield from self._spans(len(self._waypoints) - len(fresh) + first, bridged=False)

    def take_in(self, traveller: Track, sighting: Sighting) -> None:
        """A traveller has merged with this object, as a walker does with a parked car, and should come out again."""
        left, top, right, bottom = sighting.corners
        crossing = max(right - left, bottom - top) / max(math.hypot(*traveller.velocity), 1e-6)
        self._hides_until = sighting.instant.start + min(1.3 * crossing, _LONGEST_HIDING)
        if not self.travels:
            self._waypoints = traveller._waypoints.copy()
        self.travels, self.evidence, self._progress = True, traveller.evidence, sighting.instant.start

    def is_busy(self) -> bool:
        is_recent = self.last.instant.start - self._progress <= self._longest_pause()
        return self.travels and is_recent and self._waypoints[-1].span is not None

    def horizon(self, now: float) -> float:
        """The earliest time that it may yet turn out to have been travelling at."""
        latest = self._waypoints[-1].sighting.instant.start
        if now - latest > (self._longest_pause() if self.travels else _PATIENCE) and now >= self._hides_until:
            return now
        return latest if self.travels else max(self._route_start, self._waypoints[0].sighting.instant.start)

    def _update_motion(self, sighting: Sighting) -> None:
        seconds = max(sighting.instant.start - self.last.instant.start, 1e-6)
        weight = max(0.4, 1 / self.sightings)
        x, y = ((new - old) / seconds for new, old in zip(sighting.centre, self.last.centre, strict=True))
        self.velocity = weight * x + (1 - weight) * self.velocity[0], weight * y + (1 - weight) * self.velocity[1]
        self.last, self.sightings, self.largest = sighting, self.sightings + 1, max(self.largest, sighting.area)

    def _longest_pause(self) -> float:
        return max(_SHORTEST_REST, 4 * self._pace)

    def _spans(self, first: int, *, bridged: bool) -> Iterator[Span]:
        """From that waypoint on. The time between two is busy too, unless the object rested in it."""
        recent = islice(reversed(self._waypoints), 8)
        self._pace = median(a.sighting.instant.start - b.sighting.instant.start for a, b in pairwise(recent))
        self._progress = self.last.instant.start
        for before, after in pairwise(islice(self._waypoints, first, None)):
            pause = after.sighting.instant.start - before.sighting.instant.start
            if before.span and (bridged or pause <= self._longest_pause()):
                yield before.span | (after.span or before.span)
            elif after.span:
                yield after.span
