"""What the checker reports."""

from dataclasses import dataclass
from typing import Literal

Rule = Literal[
    "reference",
    "range",
    "core-overlap",
    "core-allowed",
    "tile-duration",
    "kept-weights",
    "tile-cover",
    "macs",
    "host-call",
    "host-duration",
    "operand",
    "block-bits",
    "block-overlap",
    "block-cover",
    "block-writer",
    "tile-output",
    "partial-sum",
    "tile-read",
    "transfer-source",
    "host-read",
    "output",
    "output-size",
    "residency-missing",
    "residency-start",
    "residency-end",
    "residency-overlap",
    "preload",
    "unused-transfer",
    "home",
    "holds",
    "staging",
    "capacity",
    "peak",
    "route",
    "multicast",
    "stripes",
    "transfer-duration",
    "port-cycles",
    "bandwidth",
    "prefetch",
    "launch",
    "cause",
    "release",
    "interval",
    "latency",
    "energy",
]


@dataclass(frozen=True)
class Violation:
    """One broken rule. The message says where and when."""

    rule: Rule
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"
