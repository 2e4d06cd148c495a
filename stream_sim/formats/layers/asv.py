"""Reads the layer lists of ASV's dataflow optimiser into an ONNX model."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import onnx

from stream_sim.formats.csv_file import read_table
from stream_sim.formats.layers.layer_schema import size_of
from stream_sim.formats.layers.onnx_builder import Array, OnnxBuilder
from stream_sim.model.workload.limits import SMALLER, shape_fault
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError, did_you_mean, listing

IFMAPS = {"ifmap": ("W", "H", "C"), "ifmap3d": ("W", "H", "D", "C")}
_FIELDS = {
    3: ("repeats", "inputs", "outputs"),
    4: ("rows", "more rows", "inputs", "outputs"),
    5: ("output channels", "kernel width", "kernel height", "stride", "deconvolution"),
    6: ("output channels", "kernel width", "kernel height", "kernel depth", "stride", "deconvolution"),
}
_FORMS = 'Write "64,3,3,1,False" for a 2-D layer, or "64,3,3,3,1,False" for a 3-D one.'
_NUMBER = re.compile(r"[+-]?[\d.]+")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # a spreadsheet's #REF! or #N/A would hide a layer


def is_asv_list(text: str) -> bool:
    """Its rows begin with a number, where SCALE-Sim's begin with a name."""
    return bool(re.search(r'^[ \t"]*[+-]?\d[\d.eE+]*"? *[,;\t|]', text, re.MULTILINE))


def asv_model(text: str, label: str, shapes: Mapping[str, Shape]) -> tuple[onnx.ModelProto, list[str]]:
    """The model, and what was assumed. `shapes` are in ONNX's order, and win over the file's own."""
    for name, shape in shapes.items():
        if name not in IFMAPS:
            raise InputError(f'{label}: --input-shape: there is no input "{name}". {did_you_mean(name, IFMAPS)}')
        if len(shape) != len(IFMAPS[name]) + 1:
            axes = ",".join(("batch", *reversed(IFMAPS[name])))
            raise InputError(f"{label}: --input-shape {name}: give the sizes of {axes}.")
    network = _Network(label, shapes)
    for line, cells in read_table(_COMMENT.sub("", text), label, _has_numbers).rows:
        width = len(cells)
        while not cells[-1]:
            cells.pop()
        if cells[0].lower() in IFMAPS and all(cell[:1].isdigit() for cell in cells[1:]):
            network.set_ifmap(cells[0].lower(), cells[1:], f"{label}:{line}")
        elif not network.counts and not any(map(_NUMBER.fullmatch, cells)):
            network.skip_header(cells, line)
        else:
            network.add(cells, f"{label}:{line}")
            if len(cells) == 4 < width:
                network.cut_lines.append(line)
    if not network.counts:
        raise InputError(f"{label}: no line describes a layer. {_FORMS}")
    network.check_last_fields()
    return network.builder.model(), network.sentences()


def _has_numbers(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 1


class _Network:
    def __init__(self, label: str, shapes: Mapping[str, Shape]) -> None:
        self.builder = OnnxBuilder()
        self.counts: Counter[str] = Counter()
        self.cut_lines: list[int] = []  # whose fifth field is empty
        self._label, self._given = label, shapes
        self._own: dict[str, Shape] = {}
        self._ends: dict[str, Array] = {}  # of the 2-D and of the 3-D chain
        self._window_header: int | None = None  # the line of one that speaks of strides or kernels
        self._notes: dict[str, list[str]] = defaultdict(list)

    def sentences(self) -> list[str]:
        notes = [sentence.format(listing(names)) for sentence, names in self._notes.items()]
        if len(self._ends) > 1:
            notes.append("The 2-D and the 3-D layers are two chains, each from an input of its own.")
        unused = [name for name in (*self._given, *self._own) if name not in self._ends]
        return notes + [f"{name} has no effect, since no layer of that kind is listed." for name in unused]

    def set_ifmap(self, name: str, cells: list[str], where: str) -> None:
        if len(cells) != len(IFMAPS[name]) or name in self._own or name in self._ends:
            raise InputError(f'{where}: write "{",".join((name, *IFMAPS[name]))}" once, above its layers.')
        self._own[name] = (1, *(size_of(cell, where) for cell in reversed(cells)))

    def skip_header(self, titles: list[str], line: int) -> None:
        places = {"stride": len(titles) - 2, "channel": 0} if len(titles) in (5, 6) else {}
        for index, title in enumerate(titles):
            if any(word in title.lower() and index != place for word, place in places.items()):
                raise InputError(
                    f'{self._label}:{line}: "{title}" is out of place. '
                    f"Put the columns in this order: {', '.join(_FIELDS[len(titles)])}."
                )
        if re.search("stride|kernel", " ".join(titles), re.IGNORECASE):
            self._window_header = line
        self._notes["Headers are skipped, and a kernel's width comes before its height: line {}."].append(str(line))

    def check_last_fields(self) -> None:
        """A convolution that has lost its last field looks like a matmul."""
        if self._window_header and not self._ends:
            raise InputError(
                f"{self._label}:{self._window_header}: this header is that of convolutions, but every line has the "
                f"3 or 4 fields of a matmul. {_FORMS}"
            )
        if self.cut_lines and (self._own or self._given) and not self._ends:
            raise InputError(
                f"{self._label}:{self.cut_lines[0]}: the fifth field is empty, so this would be a matmul, and no layer "
                f"would read the ifmap. {_FORMS}"
            )

    def add(self, cells: list[str], where: str) -> None:
        if len(cells) not in _FIELDS:
            raise InputError(f"{where}: a layer has 3 to 6 fields, and this line has {len(cells)}. {_FORMS}")
        fields = [(cell, f"{where}: {field}") for cell, field in zip(cells, _FIELDS[len(cells)], strict=True)]
        if len(cells) < 5:
            self._add_product([size_of(*field) for field in fields])
            return
        channels, *kernel, stride = (size_of(*field) for field in fields[:-1])
        if (flag := cells[-1].lower()) not in ("true", "false"):
            raise InputError(f'{where}: "{cells[-1]}" does not say whether it is a deconvolution. Write True or False.')
        chain = "ifmap" if len(kernel) == 2 else "ifmap3d"
        data = self._ends.get(chain) or self._start(chain, where)
        add = self._deconvolution if flag == "true" else self._convolution
        self._ends[chain] = add(data, channels, kernel[::-1], stride, where)
        if fault := shape_fault(self._ends[chain].shape):
            raise InputError(f"{where}: the output of this layer {fault}. {SMALLER}")

    def _start(self, chain: str, where: str) -> Array:
        if (shape := self._given.get(chain) or self._own.get(chain)) is None:
            axes = IFMAPS[chain]
            raise InputError(
                f"{where}: this layer needs the size of its input. Give --{chain} {' '.join(axes)}, "
                f'or put a line "{",".join((chain, *axes))}" above it.'
            )
        return self.builder.input(chain, shape)

    def _name(self, stem: str) -> str:
        self.counts[stem] += 1
        return f"{stem}{self.counts[stem]}"

    def _add_product(self, sizes: list[int]) -> None:
        *rows, inputs, outputs = sizes
        name = self._name("fc" if len(rows) == 1 else "mlp")
        repeats, lead = (rows, (*rows, 1)) if len(rows) == 1 else ([], (rows[0] * rows[1],))
        data = self.builder.input(f"{name}.input", (*lead, inputs))
        weights = self.builder.weights(name, (*repeats, inputs, outputs))
        self.builder.node("MatMul", name, [data, weights], (*lead, outputs))
        self._notes["Lines of 3 or 4 fields are matmuls, each with an input of its own: {}."].append(name)
        if repeats and repeats[0] > 1:
            self._notes["Each repeat of these has weights of its own: {}."].append(name)

    def _convolution(self, data: Array, channels: int, kernel: list[int], stride: int, where: str) -> Array:
        name, space = self._name("conv"), data.shape[2:]
        positions = [size // stride for size in space]
        if 0 in positions:
            size = " x ".join(map(str, reversed(space)))
            raise InputError(f"{where}: a stride of {stride} leaves nothing of {size}. Give a larger input.")
        if any(size % stride for size in space):
            self._notes["Sizes that the stride does not divide are rounded down in: {}."].append(name)
        if any(size % stride >= taps for size, taps in zip(space, kernel, strict=True)):  # ONNX would round up
            data = self.builder.crop(f"{name}.crop", data, (*data.shape[:2], *(n * stride for n in positions)))
        axes = zip(positions, kernel, data.shape[2:], strict=True)
        window = _window(stride, [max(0, (n - 1) * stride + taps - size) for n, taps, size in axes])
        weights = self.builder.weights(name, (channels, data.shape[1], *kernel))
        return self.builder.node("Conv", name, [data, weights], (data.shape[0], channels, *positions), **window)

    def _deconvolution(self, data: Array, channels: int, kernel: list[int], stride: int, where: str) -> Array:
        if stride > 2:
            raise InputError(f"{where}: a deconvolution's stride is 1, to double the size, or 2, to keep it.")
        name, growth = self._name("deconv"), 2 // stride
        pads = [max(0, taps - growth) for taps in kernel]
        weights = self.builder.weights(name, (data.shape[1], channels, *kernel))
        shape = (data.shape[0], channels, *(size * growth for size in data.shape[2:]))
        window = _window(growth, pads) | {"output_padding": [max(0, growth - taps) for taps in kernel]}
        return self.builder.node("ConvTranspose", name, [data, weights], shape, **window)


def _window(stride: int, pads: list[int]) -> dict[str, list[int]]:
    return {"strides": [stride] * len(pads), "pads": [n // 2 for n in pads] + [(n + 1) // 2 for n in pads]}
