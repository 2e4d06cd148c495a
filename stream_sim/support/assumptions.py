"""What an assumption is about, for readers that leave some out. Most have no topic, and are always shown."""

from collections.abc import Iterable
from typing import Literal

Topic = Literal[
    "host",  # its speed and energy
    "host work",  # that it runs layers
    "functions",  # exp, division, roots and activations
    "widths",  # operations at other than 8 bits
    "refinements",  # optional parts of a chip's description, which it does not use
    "system",  # what lies outside a core
    "one run",  # of a graph or a search, so it does not hold for a study that adds up many
]


class _Assumption(str):
    """Files hold plain text, so a result keeps `topics_of` its assumptions beside them."""

    topic: Topic | None


def about(topic: Topic | None, sentence: str) -> str:
    note = _Assumption(sentence)
    note.topic = topic
    return note


def topic_of(note: str) -> Topic | None:
    return note.topic if isinstance(note, _Assumption) else None


def topics_of(notes: Iterable[str]) -> dict[str, Topic]:
    return {str(note): topic for note in notes if (topic := topic_of(note))}
