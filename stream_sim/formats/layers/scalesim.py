"""Reads SCALE-Sim's topology files, of convolutions or of matrix products, into an ONNX model."""

import re
from collections import defaultdict
from typing import NamedTuple

import onnx

from stream_sim.formats.csv_file import read_table
from stream_sim.formats.layers.layer_schema import size_of
from stream_sim.formats.layers.onnx_builder import OnnxBuilder
from stream_sim.model.patterns import Pattern, pattern_of
from stream_sim.support.errors import InputError, listing

# SCALE-Sim's columns after the name, in its order, and how a title may spell each, in lower case and without spaces.
_CONV = {
    "IFMAP Height": "(ifmap|input)h(eight)?",
    "IFMAP Width": "(ifmap|input)w(idth)?",
    "Filter Height": "(filter|kernel)h(eight)?",
    "Filter Width": "(filter|kernel)w(idth)?",
    "Channels": "(num|in|input)?channels?",
    "Num Filter": "(num|numberof)?filters?",
    "Strides": "strides?",
}
_GEMM = {"M": "m", "N": "n", "K": "k"}
_NAME = "layer|name|layername"

_NO_HEADER = f'Begin with the line "Layer, {", ".join(_CONV)}" or "Layer, {", ".join(_GEMM)}".'


class _Header(NamedTuple):
    titles: list[str]
    name: int
    sizes: dict[str, int]  # the position of each of SCALE-Sim's columns


def topology_model(text: str, label: str) -> tuple[onnx.ModelProto, list[str], dict[str, Pattern]]:
    """The model, what was assumed, and the sparse layers. Errors begin with `label`."""
    topology, header = _Topology(label), None
    rows = read_table(text, label, _header).rows
    if not any(_header(cells) for _, cells in rows):
        raise InputError(
            f"{label}: no line is the header of a SCALE-Sim topology, or a layer of ASV such as 64,3,3,1,False. "
            + _NO_HEADER
        )
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        # A later header begins as the first does. Otherwise "fc, M, N, K" is a row with letters for sizes.
        may_be_header = header is None or cells[0] == header.titles[0] or _position(cells, _NAME) >= 0
        if may_be_header and (found := _header(cells)):
            header = found
            topology.note_header(header, line)
        elif filled[0].startswith("#") or (not any(cell.isdigit() for cell in cells) and _is_title(filled, header)):
            topology.note("Lines that are titles or comments are skipped: {}.", str(line))
        elif header is None:
            raise InputError(f"{label}:{line}: this row comes before any header. {_NO_HEADER}")
        else:
            topology.add(header, cells + [""] * (len(header.titles) - len(cells)), line)
    if not topology.names:
        raise InputError(f"{label}: no row describes a layer. Add one below the header.")
    return topology.builder.model(), topology.sentences(), topology.patterns


def _is_title(filled: list[str], header: _Header | None) -> bool:
    """Below a header, a row of words is a template whose sizes are missing, and numbers betray a damaged row."""
    return header is None or (len(filled) == 1 and len(re.findall(r"\b\d+\b", filled[0])) < len(header.sizes))


def is_topology(text: str, label: str) -> bool:
    return any(_header(cells) for _, cells in read_table(text, label, _header).rows)


def _header(cells: list[str]) -> _Header | None:
    for columns in (_CONV, _GEMM):
        sizes = {column: _position(cells, pattern) for column, pattern in columns.items()}
        if -1 not in sizes.values():
            name = _position(cells, _NAME)
            return _Header(cells, name if name >= 0 else min(sizes.values()) - 1, sizes)
    return None


def _position(titles: list[str], pattern: str) -> int:
    words = (re.sub("[^a-z0-9]", "", title.lower()) for title in titles)
    return next((index for index, word in enumerate(words) if re.fullmatch(pattern, word)), -1)


class _Topology:
    def __init__(self, label: str) -> None:
        self.builder = OnnxBuilder()
        self.names: set[str] = set()
        self.patterns: dict[str, Pattern] = {}
        self._label = label
        self._notes: dict[str, list[str]] = defaultdict(list)

    def note(self, sentence: str, name: str) -> None:
        self._notes[sentence].append(name)

    def sentences(self) -> list[str]:
        return [
            "Each row is a layer with an input and an output of its own, as in SCALE-Sim, so none can be fused.",
            *(sentence.format(listing(dict.fromkeys(names))) for sentence, names in self._notes.items()),
        ]

    def note_header(self, header: _Header, line: int) -> None:
        if list(header.sizes.values()) != list(range(1, len(header.sizes) + 1)):
            self.note("Columns are read by their titles in line {}, where SCALE-Sim goes by position.", str(line))

    def add(self, header: _Header, cells: list[str], line: int) -> None:
        given = cells[header.name] if header.name >= 0 else ""
        name = given or f"line{line}"
        where = f'{self._label}:{line}: row "{name}"'
        if re.fullmatch(r"(grand |sub-?)?totals?:?|sum:?", name, re.IGNORECASE):
            raise InputError(f"{where} looks like a total, which would count as a layer. Remove it, or rename it.")
        sizes = [size_of(cells[index], f'{where}, column "{header.titles[index]}"') for index in header.sizes.values()]
        while name in self.names:
            name = f"{name}_{line}"
            self.note("A name that is repeated gets its line appended: {}.", name)
        self.names.add(name)
        self._note_other_cells(header, cells, name, where)
        if len(sizes) == len(_GEMM):
            rows, columns, depth = sizes
            data = self.builder.input(f"{name}.input", (rows, depth))
            self.builder.node("Gemm", name, [data, self.builder.weights(name, (depth, columns))], (rows, columns))
        else:
            self._add_conv(name, sizes, where)

    def _note_other_cells(self, header: _Header, cells: list[str], name: str, where: str) -> None:
        for index, cell in enumerate(cells):
            if not cell or cell.startswith("#") or index == header.name or index in header.sizes.values():
                continue
            title = header.titles[index] if index < len(header.titles) else ""
            if re.fullmatch(r"\d+ *: *\d+", cell):
                if not (pattern := pattern_of(cell)):
                    raise InputError(f'{where}: "{cell}" is no sparsity. Give N:M, with N from 1 to M.')
                if pattern.kept < pattern.group:
                    self.patterns[name] = pattern
            elif cell.isdigit() and not title and index == max(header.sizes.values()) + 1:
                raise InputError(f"{where} has more numbers than the header has titles. Is there a comma in a number?")
            else:
                self.note("These columns are not read: {}.", title or f"number {index + 1}")

    def _add_conv(self, name: str, sizes: list[int], where: str) -> None:
        space, kernel, (channels, filters, stride) = sizes[:2], sizes[2:4], sizes[4:]
        if any(taps > size for taps, size in zip(kernel, space, strict=True)):
            raise InputError(f"{where}: a filter of {kernel} does not fit in {space}. Count the padding in the IFMAP.")
        pads = [(taps - size) % stride for size, taps in zip(space, kernel, strict=True)]
        positions = [(size + pad - taps) // stride + 1 for size, pad, taps in zip(space, pads, kernel, strict=True)]
        if any(pads):
            self.note("As in SCALE-Sim, the output's size is rounded up, by padding the far edges of: {}.", name)
        groups = channels if "DP" in name else 1
        if groups > 1:
            self.note('A name with "DP" is depthwise, with "Num Filter" filters for each channel: {}.', name)
        data = self.builder.input(f"{name}.input", (1, channels, *space))
        weights = self.builder.weights(name, (groups * filters, channels // groups, *kernel))
        shape = (1, groups * filters, *positions)
        self.builder.node("Conv", name, [data, weights], shape, group=groups, strides=[stride] * 2, pads=[0, 0, *pads])
