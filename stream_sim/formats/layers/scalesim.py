"""Reads SCALE-Sim's topology files, of convolutions or of matrix products, into an ONNX model."""

import re
from collections import defaultdict
from typing import NamedTuple

import onnx

from stream_sim.formats.csv_file import Table, read_table
from stream_sim.formats.layers.layer_schema import size_of
from stream_sim.formats.layers.onnx_builder import OnnxBuilder
from stream_sim.model.patterns import Pattern, pattern_of
from stream_sim.support.errors import InputError, listing

# SCALE-Sim's columns after the name, in its order, and how a title may spell each, in lower case and without spaces.
_CONV = {
    "IFMAP Height": "(ifmap|input|in|i)?h(eight)?",
    "IFMAP Width": "(ifmap|input|in|i)?w(idth)?",
    "Filter Height": "(filter|kernel|f|k)h(eight)?",
    "Filter Width": "(filter|kernel|f|k)w(idth)?",
    "Channels": "(num|in|input)?channels?|c",
    "Num Filter": "(num|numberof)?filters?|out(put)?channels?",
    "Strides": "strides?(h(eight)?|y)?|sh",
}
_STRIDE_WIDTH = "strides?(w(idth)?|x)|sw"
_GEMM = {"M": "m", "N": "n", "K": "k"}
_NAME = "layer|name|layername"

_NO_HEADER = f'Begin with the line "Layer, {", ".join(_CONV)}" or "Layer, {", ".join(_GEMM)}".'


class _Header(NamedTuple):
    titles: list[str]
    name: int
    sizes: dict[str, int]  # the position of each of SCALE-Sim's columns
    stride_width: int = -1  # the position of a second stride
    is_by_position: bool = False


def topology_model(text: str, label: str) -> tuple[onnx.ModelProto, list[str], dict[str, Pattern]]:
    """The model, what was assumed, and the sparse layers. Errors begin with `label`."""
    rows, header = read_table(text, label, _header).rows, None
    if not any(_header(cells) for _, cells in rows):
        header, rows = _by_position(read_table(text, label, lambda cells: _count(cells) >= len(_GEMM)), label)
    counts = [count for _, cells in rows if (count := _count(cells))]
    topology = _Topology(label, has_eight_throughout=len(counts) > 1 and set(counts) == {len(_CONV) + 1})
    if header:
        topology.note_header(header, rows[0][0])
    for line, cells in rows:
        if header and cells == header.titles:
            continue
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
            topology.add(header, cells, line)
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
            return _Header(cells, name if name >= 0 else min(sizes.values()) - 1, sizes, _second_stride(cells, sizes))
    return None


def _by_position(table: Table, label: str) -> tuple[_Header, list[tuple[int, list[str]]]]:
    """The header that SCALE-Sim skips unread, and the rows from there on."""
    first = next((index for index, (_, cells) in enumerate(table.rows) if _count(cells) >= len(_GEMM)), None)
    if first is not None and table.rows[first][0] > 1:
        line, titles = max(table.rows[:first], key=lambda row: sum(map(bool, row[1])), default=(1, [""]))
        if not _count(titles) and (header := _loose_header(titles, _count(table.rows[first][1]))):
            return header, [(line, titles), *(row for row in table.rows if row[0] > line)]
    raise InputError(
        f"{label}: no line is the header of a SCALE-Sim topology, or a layer of ASV such as 64,3,3,1,False. "
        + _NO_HEADER
    )


def _loose_header(titles: list[str], count: int) -> _Header | None:
    """Above rows of `count` numbers. A title that we know keeps its column, and the rest take SCALE-Sim's."""
    is_titled_conv = sum(_position(titles, pattern) >= 0 for pattern in _CONV.values()) > len(_CONV) / 2
    if not is_titled_conv and count not in (len(_GEMM), len(_CONV), len(_CONV) + 1):
        return None
    columns = _GEMM if count == len(_GEMM) and not is_titled_conv else _CONV
    known = {column: at[0] for column, pattern in columns.items() if len(at := _positions(titles, pattern)) == 1}
    sizes = {column: known.get(column, index) for index, column in enumerate(columns, 1)}
    if len({0, *sizes.values()}) <= len(sizes):
        return None
    width = _second_stride(titles, sizes)
    if width < 0 and "Strides" not in known and count == len(_CONV) + 1 and any(titles[count : count + 1]):
        width = count
    return _Header(titles, 0, sizes, width, is_by_position=True)


def _second_stride(titles: list[str], sizes: dict[str, int]) -> int:
    if "Strides" not in sizes:
        return -1
    found = _positions(titles, _STRIDE_WIDTH) + _positions(titles, "strides?")
    return next((index for index in found if index not in sizes.values()), -1)


def _count(cells: list[str]) -> int:
    """Of the numbers after a row's name."""
    return 0 if cells[0].startswith("#") else sum(bool(re.fullmatch(r"\+?\d[\d.eE+]*", cell)) for cell in cells[1:])


def _position(titles: list[str], pattern: str) -> int:
    return min(_positions(titles, pattern), default=-1)


def _positions(titles: list[str], pattern: str) -> list[int]:
    words = (re.sub("[^a-z0-9]", "", title.lower()) for title in titles)
    return [index for index, word in enumerate(words) if re.fullmatch(pattern, word)]


class _Topology:
    def __init__(self, label: str, has_eight_throughout: bool) -> None:
        self._has_eight_throughout = has_eight_throughout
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
        if header.is_by_position:
            columns = ", ".join(sorted(header.sizes, key=header.sizes.__getitem__))
            self.note(
                f"As in SCALE-Sim, columns go by position, as {columns}, whatever line {{}} calls them.", str(line)
            )
        elif list(header.sizes.values()) != list(range(1, len(header.sizes) + 1)):
            self.note("Columns are read by their titles in line {}, where SCALE-Sim goes by position.", str(line))

    def add(self, header: _Header, cells: list[str], line: int) -> None:
        width = max(len(header.titles), len(cells), max(header.sizes.values()) + 2)
        cells, titles = (each + [""] * (width - len(each)) for each in (cells, header.titles))
        header = header._replace(titles=titles, stride_width=self._stride_width(header, titles, cells))
        given = cells[header.name] if header.name >= 0 else ""
        name = given or f"line{line}"
        where = f'{self._label}:{line}: row "{name}"'
        if re.fullmatch(r"(grand |sub-?)?totals?:?|sum:?", name, re.IGNORECASE):
            raise InputError(f"{where} looks like a total, which would count as a layer. Remove it, or rename it.")
        columns = header.sizes | ({"Stride Width": header.stride_width} if header.stride_width >= 0 else {})
        sizes = [size_of(cells[at], f'{where}, column "{titles[at] or column}"') for column, at in columns.items()]
        while name in self.names:
            name = f"{name}_{line}"
            self.note("A name that is repeated gets its line appended: {}.", name)
        self.names.add(name)
        self._note_other_cells(header, cells, name, where)
        if len(sizes) == len(_GEMM):
            rows, width, depth = sizes
            data = self.builder.input(f"{name}.input", (rows, depth))
            self.builder.node("Gemm", name, [data, self.builder.weights(name, (depth, width))], (rows, width))
        else:
            self._add_conv(name, sizes, where)

    def _stride_width(self, header: _Header, titles: list[str], cells: list[str]) -> int:
        """Where this row has a second stride. Without a title, an eighth number may as well come of a "1,280"."""
        if header.stride_width >= 0:
            return header.stride_width if cells[header.stride_width] and ":" not in cells[header.stride_width] else -1
        at = max(header.sizes.values()) + 1
        if header.sizes.get("Strides") != at - 1 or titles[at] or not cells[at].isdigit():
            return -1
        if not self._has_eight_throughout and any(re.fullmatch("[0-9]{3}", cell) for cell in cells[2 : at + 1]):
            return -1
        self.note(
            "As in SCALE-Sim 2, a number after the stride is the stride along the width, in: {}.", cells[header.name]
        )
        return at

    def _note_other_cells(self, header: _Header, cells: list[str], name: str, where: str) -> None:
        for index, cell in enumerate(cells):
            if not cell or cell.startswith("#") or index in (header.name, header.stride_width, *header.sizes.values()):
                continue
            title = header.titles[index]
            if re.fullmatch(r"\d+ *: *\d+", cell):
                if not (pattern := pattern_of(cell)):
                    raise InputError(f'{where}: "{cell}" is no sparsity. Give N:M, with N from 1 to M.')
                if pattern.kept < pattern.group:
                    self.patterns[name] = pattern
            elif cell.isdigit() and not title and index == max(header.sizes.values()) + 1:
                raise InputError(
                    f"{where} has more numbers than the header has titles. Is there a comma in a number? "
                    'If the last is a second stride, add the title "Stride Width".'
                )
            else:
                self.note("These columns are not read: {}.", title or f"number {index + 1}")

    def _add_conv(self, name: str, sizes: list[int], where: str) -> None:
        space, kernel, (channels, filters), strides = sizes[:2], sizes[2:4], sizes[4:6], [sizes[6], sizes[-1]]
        if any(taps > size for taps, size in zip(kernel, space, strict=True)):
            raise InputError(f"{where}: a filter of {kernel} does not fit in {space}. Count the padding in the IFMAP.")
        axes = list(zip(space, kernel, strides, strict=True))
        pads = [(taps - size) % stride for size, taps, stride in axes]
        positions = [-((taps - size) // stride) + 1 for size, taps, stride in axes]
        if any(pads):
            self.note("As in SCALE-Sim, the output's size is rounded up, by padding the far edges of: {}.", name)
        groups = channels if "DP" in name else 1
        if groups > 1:
            self.note('A name with "DP" is depthwise, with "Num Filter" filters for each channel: {}.', name)
        data = self.builder.input(f"{name}.input", (1, channels, *space))
        weights = self.builder.weights(name, (groups * filters, channels // groups, *kernel))
        shape = (1, groups * filters, *positions)
        self.builder.node("Conv", name, [data, weights], shape, group=groups, strides=strides, pads=[0, 0, *pads])
