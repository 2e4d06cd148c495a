"""The files that our commands write, and how each is told from a user's own of the same name.

A file is known by its content, so a result stays ours when it is copied or moved. A mark must go on matching what every
earlier release wrote.
"""

import re
import zlib
from collections.abc import Callable
from pathlib import Path

PICKLE = "hall_of_fame.pickle"
MAPPING = "mapping.yaml"
SCHEDULE = "schedule.json"
REPORT = ("report.json", "report.log", "report.html")
PICTURES = ("timeline.html", "timeline.png", "memory.png", "timeline.pftrace")
OPTIMIZED = ("optimization_report.json", "optimized_mapping.yaml", "optimized.pickle")

Mark = Callable[[Path], bool]

_HEAD_BYTES = 2**22  # as much as a YAML file may have
_SEAL = "# Written by stream-sim, which will not replace it once it is edited. Checksum {:08x}\n"
_SEALS = re.compile(rb"^# Written by stream-sim, .* Checksum ([0-9a-f]{8})\n", re.MULTILINE)


def files_of_run(plots: bool) -> list[str]:
    return [PICKLE, "summary.json", *files_of_solution(plots)]


def files_of_solution(plots: bool) -> list[str]:
    return [MAPPING, SCHEDULE, *REPORT, *(PICTURES if plots else ())]


def sealed(text: str) -> str:
    """YAML with its checksum, since people edit these files, and an edited one is their work."""
    return text + _SEAL.format(zlib.crc32(text.encode()))


def unsealed(text: str) -> str:
    return _SEALS.sub(b"", text.encode()).decode()


def is_ours(path: Path, mark: Mark | None = None) -> bool:
    """Without a mark, its name says what kind of file it must be."""
    mark = mark or _BY_NAME.get(path.name)
    try:
        return mark is not None and path.is_file() and mark(path)
    except OSError:
        return False


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _begins(pattern: bytes, *further: bytes) -> Mark:
    def mark(path: Path) -> bool:
        head = _head(path)
        return bool(re.match(pattern, head, re.DOTALL)) and all(each in head for each in further)

    return mark


def _json(*keys: str) -> Mark:
    return _begins(rb'\{\s*"format": ?\d+,', *(f'"{key}":'.encode() for key in keys))


def _page(*texts: str) -> Mark:
    return _begins(b"<!DOCTYPE html>", b'<link rel="icon" href="data:,">', *(text.encode() for text in texts))


def _yaml(unsealed_start: bytes) -> Mark:
    """The first release wrote no checksum, but a heading."""

    def mark(path: Path) -> bool:
        text = _head(path).replace(b"\r\n", b"\n")
        if seal := _SEALS.search(text):
            return int(seal[1], 16) == zlib.crc32(_SEALS.sub(b"", text))
        return bool(re.match(unsealed_start, text))

    return mark


def is_sheet(path: Path) -> bool:
    """A picture by Matplotlib that has the 13 inches of our sheets."""
    head = _head(path)
    if png := re.match(rb"\x89PNG.{8}IHDR(.{4}).{,40}Software\0Matplotlib.{,200}?pHYs(.{4})", head, re.DOTALL):
        dots, dots_per_metre = map(int.from_bytes, png.groups())
        return abs(dots - 13 * 0.0254 * dots_per_metre) < 1.5
    return b"Matplotlib" in head and bool(re.search(rb'/MediaBox \[ 0 0 936 |<svg [^>]*width="936pt"', head[:1000]))


def _sheet_beside(*witnesses: tuple[str, ...]) -> Mark:
    """Users draw sheets too, so one is a result's only in the company of one file of each group."""
    return lambda path: is_sheet(path) and all(any(is_ours(path.with_name(n)) for n in names) for names in witnesses)


is_converted_chip = _yaml(rb"# Assumed when this was converted:\n")
is_calibrated_chip = _yaml(rb"(?!)")  # always sealed
is_measured_mapping = is_saved_mapping = _yaml(rb"(?!)")  # likewise
is_calibration_page = _page("<title>stream-sim calibration</title>")
is_dataflow_result = _json("name", "dnn", "Deconv?")
is_graph_page = _page('<div id="views" class="switch"')

_BY_NAME: dict[str, Mark] = {
    **dict.fromkeys((PICKLE, "optimized.pickle"), _begins(rb"\x80.{,40}stream_sim\.evaluation\.storage")),
    **dict.fromkeys(
        ("mapping.yaml", "optimized_mapping.yaml"),
        _yaml(rb"# \d+ cycles, \S+ pJ\.(\n| To get them again, give this file as --mapping to:| Folding or the)"),
    ),
    "summary.json": _json("workload", "hardware", "evaluations", "ending", "lower_bound_unmapped"),
    SCHEDULE: _json("latency_cycles", "static_pj_per_cycle", "cores"),
    "report.json": _json("workload", "hardware", "clock_hz", "stream-sim"),
    "report.log": _begins(rb"[^\n]+ on [^\n]+\n=+\s+Verdict\s+-------\s"),
    **{f"{kind}.html": _page(f"<title>stream-sim {kind}</title>") for kind in ("report", "sweep", "compare", "llm")},
    "timeline.html": _page('<body style="margin: 0; min-width: 900px; background: white">'),
    "timeline.pftrace": _begins(rb"\n.{1,5}P\x01h\x01b", b"start_cycle"),
    **dict.fromkeys(
        ("timeline.png", "memory.png"), _sheet_beside(("summary.json", SCHEDULE), ("timeline.html", "timeline.pftrace"))
    ),
    "optimization_report.json": _begins(rb'\{\s*"software_context":', b'"software": "stream-sim"'),
    "quantization.json": _json("workload", "hardware", "mode", "widths", "is_indicative"),
    "quantized.onnx": _begins(rb"\x08.\x12\nstream-sim"),  # its producer
    "tensors.npz": _begins(rb"PK\x03\x04.{26}0:float:"),
    "widths.yaml": _yaml(rb"# Widths that keep \S+ dB\. Give this file as --mapping to quantize, or to:"),
    **dict.fromkeys(("snr.png", "tradeoff.png"), _sheet_beside(("quantization.json",))),
    "compare.json": _json("a", "b", "least_energy_pj", "changes"),
    "llm.json": _json("model", "hardware", "time_to_first_token_s", "interpolation"),
    "sweep.json": _json("name", "model_version", "workloads"),
    "results.csv": _begins(rb"(\xef\xbb\xbf)?design,hardware,[^\n]*workload,status,latency_cycles"),
    **{
        f"{kind}.schema.json": _begins(rb'\{\s*"\$schema":', f'"A {kind} file of stream-sim"'.encode())
        for kind in ("hardware", "layers", "mapping", "measurements", "nest", "scenario", "sweep")
    },
}
