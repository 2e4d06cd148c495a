"""Turns a .cfg file of SCALE-Sim into the keys of our own hardware file: one systolic core with three SRAMs."""

import math
import re
from typing import Any

from stream_sim.formats.hardware.core_schema import MAX_PES
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.model.patterns import ANY_PATTERN
from stream_sim.support.errors import InputError

_PIXELS, _REDUCTION = ["B", "OZ", "OY", "OX"], ["C", "FZ", "FY", "FX"]
_DATAFLOWS = {
    "ws": ("weights", {"rows": _REDUCTION, "cols": "K"}),
    "is": ("inputs", {"rows": _REDUCTION, "cols": _PIXELS}),
    "os": ("outputs", {"rows": _PIXELS, "cols": "K"}),
}
_SRAMS = {"Ifmap": "inputs", "Filter": "weights", "Ofmap": "outputs"}
_READS = {"read_bandwidth": "IfmapSRAMBankBandwidth", "weight_bandwidth": "FilterSRAMBankBandwidth"}
_MOST_KIB = 2**30
_MOST_WORDS_PER_CYCLE = 2**30

# SCALE-Sim has no energies. These are the bundled chips', where an SRAM's goes with the square root of its size.
_OP_PJ = 0.04
_REGISTER_PJ_PER_BIT = 0.00125
_SRAM_2_MIB_PJ_PER_BIT = 0.2
_OFFCHIP_PJ_PER_BIT = 11

_ALWAYS = (
    "SCALE-Sim's files have no clock, so it is taken as 1 GHz.",
    f"They have no energies either. Assumed: {_OP_PJ} pJ per operation, {_REGISTER_PJ_PER_BIT} pJ/bit in a PE's "
    f"register, {_SRAM_2_MIB_PJ_PER_BIT} pJ/bit x sqrt(size / 2 MiB) in an SRAM, and {_OFFCHIP_PJ_PER_BIT} pJ/bit "
    "off-chip. To set your own, edit what `stream-sim convert` writes.",
    "As in SCALE-Sim, a word is one byte, and so is a partial sum.",
    "A layer that does not fit the SRAMs is cut into tiles, each with its own folds. "
    "It can then take longer than in SCALE-Sim, which streams it through them.",
)


class _Settings:
    """The keys of an INI file, in any case and any section."""

    def __init__(self, text: str, label: str, notes: Notes) -> None:
        self._label, self._notes = label, notes
        self._values: dict[str, tuple[str, int]] = {}  # with their lines
        self.unread: dict[str, str] = {}
        for number, line in enumerate(text.split("\n"), start=1):
            content = re.sub(r"(^|\s)[#;].*", "", line).strip()
            if not content or re.fullmatch(r"\[.*\]", content):
                continue
            match = re.fullmatch(r"(\w+)\s*[:=]\s*(.*)", content)
            if not match:
                raise InputError(f"{label}:{number}: expected `key: value` or a `[section]`, as in SCALE-Sim's files.")
            key, value = match[1], match[2].strip("\"'")
            if (first := self._values.setdefault(key.lower(), (value, number))[1]) != number:
                raise InputError(f'{label}:{number}: "{key}" is given twice, first on line {first}. Keep one.')
            self.unread[key.lower()] = key

    def has(self, key: str) -> bool:
        return key.lower() in self._values

    def text(self, key: str, default: str | None = None) -> str:
        self.unread.pop(key.lower(), None)
        if key.lower() in self._values:
            return self._values[key.lower()][0]
        if default is None:
            section = "layout" if key in _READS.values() else "architecture_presets"
            raise InputError(f'{self._label}: "{key}" is missing. Add it under [{section}].')
        return default

    def number(self, key: str, most: int, may_be_list: bool = False) -> int:
        """Of a list, the first: SCALE-Sim runs with that. In version 1, any size may be the two ends of a sweep."""
        text = self.text(key)
        first, *others = re.split(r"\s*,\s*", text) if may_be_list or self.is_version_1 else [text]
        is_plain = all(re.fullmatch(r"\+?[0-9]{1,12}", each) for each in (first, *others))
        if not is_plain or not 1 <= int(first) <= most or any(each.startswith("0") for each in others):  # as in 1,024
            raise self.error(key, f"a whole number from 1 to {most}")
        self._notes.add(
            "As in SCALE-Sim, only the first number of a list counts: {}.", *[f"{key} is {first}"] * bool(others)
        )
        return int(first)

    @property
    def is_version_1(self) -> bool:
        return not any(self.has(f"{operand}SramSzkB") for operand in _SRAMS) and self.has("IfmapSramSz")

    def choice(self, key: str, words: tuple[str, ...], default: str | None = None) -> str:
        word = self.text(key, default).lower()
        if word not in words:
            raise self.error(key, f"one of {', '.join(words)}")
        return word

    def error(self, key: str, expected: str) -> InputError:
        value, line = self._values[key.lower()]
        return InputError(f'{self._label}:{line}: {key}: expected {expected}, not "{value}".')


def scalesim_hardware(text: str, label: str) -> tuple[dict[str, Any], tuple[str, ...]]:
    """A dict shaped like our file, and what was assumed. Errors begin with `label`."""
    notes = Notes()
    settings = _Settings(text, label, notes)
    for sentence in _ALWAYS:
        notes.say(sentence)
    sram_kib = {operand: settings.number(_size_key(operand, settings), _MOST_KIB) for operand in _SRAMS}
    bandwidths = {key: f"{n} B/cycle" for key, n in _words_per_cycle(settings, max(sram_kib.values()), notes).items()}
    hardware: dict[str, Any] = {
        "clock": "1 GHz",
        "offchip": bandwidths | {"energy": f"{_OFFCHIP_PJ_PER_BIT} pJ/bit"},
        "core_types": {"systolic": _core_type(settings, sram_kib)},
        "cores": ["systolic"],
    }
    if name := settings.text("run_name", ""):
        hardware["name"] = name
    if settings.choice("SparsitySupport", ("true", "false"), "false") == "true":
        _add_sparsity(hardware["core_types"]["systolic"], settings, notes)
    notes.ignore(settings.unread.values())
    return hardware, notes.sentences()


def _size_key(operand: str, settings: _Settings) -> str:
    """Version 1 has KiB too, and leaves them out of the key."""
    key, older = f"{operand}SramSzkB", f"{operand}SramSz"
    return older if not settings.has(key) and (settings.has(older) or settings.is_version_1) else key


def _add_sparsity(core: dict[str, Any], settings: _Settings, notes: Notes) -> None:
    core["sparsity"] = [ANY_PATTERN]
    if settings.choice("SparseRep", ("ellpack_block", "csr", "csc"), "ellpack_block") != "ellpack_block":
        notes.say("Whatever SparseRep says, weights are stored as the kept values and an index for each.")
    if settings.choice("OptimizedMapping", ("true", "false"), "false") == "true":
        notes.say("OptimizedMapping draws a ratio for each filter at random. Here, each layer has its topology's.")


def _words_per_cycle(settings: _Settings, largest_sram_kib: int, notes: Notes) -> dict[str, int]:
    """By our key. Each SRAM has its own link: version 3 reads at the banks' bandwidths, version 2 at Bandwidth."""
    if settings.choice("InterfaceBandwidth", ("calc", "user"), "calc") == "calc":
        notes.say("InterfaceBandwidth is not USER, so off-chip memory is fast enough to fill any SRAM in one cycle.")
        return dict.fromkeys(("read_bandwidth", "write_bandwidth"), largest_sram_kib * 1024)
    writes = settings.number("Bandwidth", _MOST_WORDS_PER_CYCLE, may_be_list=True)
    if any(map(settings.has, _READS.values())):
        notes.say(f"As in SCALE-Sim 3, Bandwidth is that of writes, and reads have {' and '.join(_READS.values())}.")
        reads = {ours: settings.number(theirs, _MOST_WORDS_PER_CYCLE) for ours, theirs in _READS.items()}
    else:
        reads = dict.fromkeys(_READS, writes)
    return reads | {"write_bandwidth": writes}


def _core_type(settings: _Settings, sram_kib: dict[str, int]) -> dict[str, Any]:
    rows = settings.number("ArrayHeight", MAX_PES)
    cols = settings.number("ArrayWidth", MAX_PES // rows)
    stationary, dataflow = _DATAFLOWS[settings.choice("Dataflow", tuple(_DATAFLOWS))]
    # Room for one word, so that folds do not overlap.
    register = {"name": "register", "size": "1 B", "holds": [stationary], "shared_by": []}
    srams = [
        {
            "name": f"{operand.lower()}_sram",
            "size": f"{kib} KiB",
            "holds": [_SRAMS[operand]],
            "energy": f"{_SRAM_2_MIB_PJ_PER_BIT * math.sqrt(kib / 2048):.3g} pJ/bit",
        }
        for operand, kib in sram_kib.items()
    ]
    return {
        "array": {"rows": rows, "cols": cols},
        "op_energy": f"{_OP_PJ} pJ",
        "accumulator": "8 bit",
        "systolic": stationary,
        "dataflows": [dataflow],
        "memories": [register | {"energy": f"{_REGISTER_PJ_PER_BIT} pJ/bit"}, *srams],
    }
