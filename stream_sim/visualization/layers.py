"""How every picture, and the report, tells layers apart: by colour and by a short name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from stream_sim.evaluation.accounting.events import Events
from stream_sim.visualization.style import GREY, hue_color, printable

MOST_COLORED = 32  # more hues cannot be told apart
OTHER_COLOR, OTHER_NAME = GREY, "All other layers"


@dataclass(frozen=True)
class LayerKey:
    color: str
    rank: int | None  # 0 for the busiest; None for one of the other layers, which share a colour


def layer_keys(events: Events) -> list[LayerKey]:
    """By layer. They rank by all their time: that of tiles on cores and the host, and demand on ports and links."""
    count, demands = len(events.header["layers"]), events.schedule.demands
    on_cores = np.bincount(events.tiles["layer"], events.tile_cycles, count)
    on_resources = np.bincount(events.event_layer[demands["event"]], demands["cycles"], count)
    busiest = np.argsort(-(on_cores + on_resources), kind="stable")[:MOST_COLORED].tolist()
    # Hues go in the network's order, so that neighbours differ, and a small network's hold for every solution.
    keys = {layer: LayerKey(hue_color(hue), busiest.index(layer)) for hue, layer in enumerate(sorted(busiest))}
    return [keys.get(layer, LayerKey(OTHER_COLOR, None)) for layer in range(count)]


def legend_of(keys: Sequence[LayerKey], drawn: Iterable[int]) -> tuple[str, list[int], bool]:
    """Its title, the drawn layers that have a colour, in the network's order, and whether others are drawn."""
    layers = sorted(set(drawn))
    listed = [layer for layer in layers if keys[layer].rank is not None]
    if listed == layers:
        return "Layers", listed, False
    return f"The {len(listed)} busiest of {len(layers):,} layers" if listed else "Layers", listed, True


def short_names(names: Iterable[str], most: int) -> list[str]:
    """Printable, of at most `most` letters, and no two alike. Pass all of a network's, so that each label means one.

    A long name loses the scopes, and then the words, that do not set it apart, and only then its middle.
    """
    labels = [printable(name, 1_000) for name in names]
    # PyTorch repeats a scope in the next one: /layer1/layer1.0/conv1.
    labels = [x if len(x) <= most else re.sub(r"(?<![^/])([^/]+)/(?=\1\.)", "", x).lstrip("/") for x in labels]
    for separators in ("/;", "/;._: "):
        labels = _without_needless_parts(labels, most, separators)
    return _numbered(
        [label if len(label) <= most else re.sub("…+", "…", printable(label, most)) for label in labels], most
    )


def _without_needless_parts(labels: list[str], most: int, separators: str) -> list[str]:
    """A part is needless if the rest is found in no more names than the whole. The commonest go first."""
    if all(len(label) <= most for label in labels):
        return labels
    gap = f"[{separators}…]"
    parts = [tuple(dict.fromkeys(filter(None, re.split(gap, label)))) for label in labels]
    holders = defaultdict[str, set[int]](set)
    for index, own in enumerate(parts):
        for part in own:
            holders[part].add(index)

    @cache
    def matches(kept: tuple[str, ...]) -> int:
        return len(set.intersection(*sorted((holders[part] for part in kept), key=len)))

    def shortened(label: str, kept: tuple[str, ...]) -> str:
        for part in sorted(kept, key=lambda part: -len(holders[part])):
            if len(label) <= most:
                break
            rest = tuple(other for other in kept if other != part)
            if rest and not part.isdigit() and matches(rest) == matches(kept):
                pieces = re.split(f"({gap}+)", label)
                label = re.sub(f"{gap}*…{gap}*", "…", "".join("…" if piece == part else piece for piece in pieces))
                kept = rest
        return label

    return list(map(shortened, labels, parts))


def _numbered(labels: list[str], most: int) -> list[str]:
    """Labels that are still alike end in their place in the list."""
    while max((counts := Counter(labels)).values(), default=1) > 1:
        labels = [
            label if counts[label] == 1 else f"{printable(label, max(most - len(f' #{index}'), 4))} #{index}"
            for index, label in enumerate(labels)
        ]
    return labels
