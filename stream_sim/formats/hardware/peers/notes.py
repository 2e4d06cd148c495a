"""Gathers what is assumed while a peer's files are read, so that each thing is said once."""

from collections.abc import Iterable

from stream_sim.formats.hardware.assumptions import worded
from stream_sim.formats.yaml_file import Repeat


class Notes:
    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}
        self._unmodelled: set[str] = set()

    def add(self, sentence: str, *names: str) -> None:
        """`names` go in place of "{}". With none, the sentence is left unsaid."""
        self._names.setdefault(sentence, []).extend(names)

    def say(self, sentence: str) -> None:
        self.add(sentence, "")

    def ignore(self, keys: Iterable[str]) -> None:
        self._unmodelled.update(keys)

    def repeated(self, repeats: Iterable[Repeat]) -> None:
        self.add("Of a key that is given twice, the second counts: {}.", *(f"{r.key} at {r.where}" for r in repeats))

    def sentences(self) -> tuple[str, ...]:
        keys = ", ".join(sorted(self._unmodelled))
        return worded([*self._names.items(), ("These keys are not modelled: {}.", [keys] if keys else [])])
