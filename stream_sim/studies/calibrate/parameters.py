"""The values to fit, each as a cost: a time or an energy as it is, and a rate or a count as its inverse.

A modelled figure is then nearly linear in each, between the points at which another limit takes over.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

from stream_sim.formats.hardware import paths
from stream_sim.formats.hardware.paths import Change, Keys, Location
from stream_sim.studies.calibrate.chip import Chip
from stream_sim.support import units
from stream_sim.support.errors import InputError, errors_of

_DIGITS = 4
_RANGE = 1000  # a rate stays within this factor of its start
_STRUCTURE = {"array", "cores", "dataflows", "macro", "mesh", "torus"}  # their whole numbers say what the chip is
_NUMBER = re.compile(r"\s*[+-]?[\d_.]+(?:[eE][+-]?\d+)?\s*")


class Kind(NamedTuple):
    read: Callable[[str, float], float]  # from the text and the clock
    unit: str  # for a value that the file leaves out
    default: float | None  # where to start then
    least: float
    most: float
    is_rate: bool = False
    is_whole: bool = False


_TIME = Kind(units.cycles, "cycles", 0, 0, units.MAX_CYCLES, is_whole=True)
_EFFICIENCY = Kind(lambda text, _: float(text), "", 1, 0.001, 1, is_rate=True)
_WITH_UNITS = (
    _TIME,
    Kind(units.bits_per_cycle, "bit/cycle", None, 0.002, 5e8, is_rate=True),
    Kind(units.ops_per_cycle, "op/cycle", None, 0.0002, 5e8, is_rate=True),
    Kind(lambda text, _: units.energy_pj(text), "pJ", 0, 0, 5e8),
    Kind(lambda text, _: units.pj_per_bit(text), "pJ/bit", 0, 0, 5e8),
    Kind(units.pj_per_cycle, "mW", 0, 0, 5e8),
)


class Place(NamedTuple):
    location: Location
    text: str | None  # in the file
    start: float  # in our units
    unit: str


@dataclass(frozen=True)
class Parameter:
    """One number for all the places that a path names. It is that of the first, and the others keep their ratios."""

    path: str
    kind: Kind
    places: tuple[Place, ...]
    clock_hz: float

    @property
    def start(self) -> float:
        return self.cost_of(self.places[0].start)

    @property
    def limits(self) -> tuple[float, float]:
        kind, first, last = self.kind, self.places[0].start, self.places[-1].start
        if not kind.is_rate:
            return kind.least, max(kind.most, first)
        least, most = max(kind.least * first / last, first / _RANGE), min(kind.most, first * _RANGE)
        return 1 / max(most, first), 1 / min(math.ceil(least) if kind.is_whole else least, first)

    def cost_of(self, value: float) -> float:
        """It is its own inverse."""
        return 1 / value if self.kind.is_rate else value

    def rounded(self, cost: float) -> float:
        """The nearest that can be written."""
        low, high = self.limits
        cost = min(max(cost, low), high)
        return cost if cost == self.start else self.cost_of(self.kind.read(self.text(cost), self.clock_hz))

    def next_to(self, cost: float, step: float) -> float:
        """About a step away, and at least one whole number."""
        if self.kind.is_whole and self.rounded(cost + step) == cost:
            away = math.copysign(1, -step if self.kind.is_rate else step)
            return self.rounded(self.cost_of(max(self.cost_of(cost) + away, self.kind.least)))
        return self.rounded(cost + step)

    def text(self, cost: float) -> str:
        return self._text(self.places[0], cost)

    def changes(self, cost: float) -> list[Change]:
        return [(place.location.keys, self._text(place, cost)) for place in self.places]

    def in_unit(self, value: float) -> float:
        """From our unit to that of the file."""
        return float(f"{value / self._scale(self.places[0].unit):.12g}")

    def _text(self, place: Place, cost: float) -> str:
        if cost == self.start and place.text:
            return place.text
        first = self.places[0].start
        value = self.cost_of(cost) * (place.start / first if first else 1)
        if not self.kind.is_whole:
            return _written(Decimal(f"{value / self._scale(place.unit):.{_DIGITS}g}"), place.unit)
        whole = max(round(value), self.kind.least)
        # A time is rounded up as it is read, so the shortest text is at or just below it.
        exact = Decimal(f"{whole / self._scale(place.unit):.15g}")
        texts = [_written(Context(digits, ROUND_FLOOR).plus(exact), place.unit) for digits in range(1, 14)]
        return next(text for text in texts if self.kind.read(text, self.clock_hz) == whole)

    def _scale(self, unit: str) -> float:
        if self.kind.read is units.cycles:
            return units.duration_cycles(f"1 {unit}", self.clock_hz)
        for number in (1, 1e6, 1e-6, 1e12):  # one of a unit may be out of range, as 1 B/s is
            with suppress(InputError):
                return self.kind.read(f"{number} {unit}", self.clock_hz) / number
        raise AssertionError(unit)


def parameters_of(fit: Sequence[str], chip: Chip) -> list[Parameter]:
    parameters, taken = [], dict[Keys, str]()
    for path in fit:
        with errors_of("--fit"):
            parameter = _parameter(path, chip)
            for place in parameter.places:
                if place.location.keys in taken:
                    raise InputError(
                        f'"{taken[place.location.keys]}" and "{path}" both name {place.location}. Keep one.'
                    )
                taken[place.location.keys] = path
        with errors_of(f'--fit: "{path}" has no value to start from. Give it one in the file'):
            chip.changed(parameter.changes(parameter.start))
        parameters.append(parameter)
    return parameters


def _parameter(path: str, chip: Chip) -> Parameter:
    locations = chip.find(path)
    kinds = [_kind_of(location) for location in locations]
    if (kind := kinds[0]) is None or None in kinds:
        raise InputError(
            f"{locations[kinds.index(None)]} cannot be fitted. "
            "Name a time, a bandwidth, a throughput, an energy, a power, an efficiency or a number of requests."
        )
    if other := next((x for x, each in zip(locations, kinds, strict=True) if each != kind), None):
        raise InputError(f'"{path}" names {locations[0]} and {other}, which differ in kind. Give a path for each.')
    if kind is _TIME:
        kind = _within_its_range(locations[0], chip)
    clock_hz = max(chip.clock_at(location.keys) for location in locations)
    places = sorted((_place(location, kind, chip, clock_hz) for location in locations), key=lambda place: -place.start)
    scaled = [place for place in places if place.start]  # no factor moves a 0
    return Parameter(path, kind, tuple(scaled or places), clock_hz)


def _within_its_range(location: Location, chip: Chip) -> Kind:
    """Some keys take no 0, or only a short time."""
    taken = [time for time in (0, *(10**n for n in range(10))) if chip.takes([(location.keys, f"{time} cycles")])]
    return _TIME._replace(default=taken[0], least=taken[0], most=taken[-1]) if taken else _TIME


def _kind_of(location: Location) -> Kind | None:
    is_structure = not _STRUCTURE.isdisjoint((location.keys[0], *location.keys[2:])) or location.keys[-1] == "ports"
    for form in paths.forms_at(location.keys):
        if form.get("type") == "number" and form.get("maximum") == 1:
            return _EFFICIENCY
        if form.get("type") == "integer" and form.get("minimum") == 1 and not is_structure:
            return Kind(_count, "", None, 1, form["maximum"], is_rate=True, is_whole=True)
        for kind in _WITH_UNITS if form.get("type") == "string" and "examples" in form else ():
            with suppress(InputError):
                kind.read(form["examples"][0], 1e9)
                return kind
    return None


def _count(text: str, _: float) -> float:
    return int(float(text))


def _place(location: Location, kind: Kind, chip: Chip, clock_hz: float) -> Place:
    *parents, key = location.keys
    entry = {}
    with suppress(KeyError):  # its block may be left out too
        entry = paths.value_at(chip.data, tuple(parents))
    text = entry.get(key) or (entry.get("energy") if key in paths.RIVALS["energy"] else None)
    if given := [rival for rival in paths.RIVALS.get(str(key), ()) if rival in entry]:
        raise InputError(f"{chip.label} gives {' and '.join(given)} in place of {location}. Name those.")
    if text is not None:
        return Place(location, text, kind.read(text, clock_hz), _NUMBER.sub("", text, count=1))
    if kind.default is None:
        raise InputError(f"{chip.label} leaves out {location}. Give it a value there, for the fit to start from.")
    return Place(location, None, kind.default, kind.unit)


def _written(number: Decimal, unit: str) -> str:
    return f"{number.normalize():f} {unit}".strip()
