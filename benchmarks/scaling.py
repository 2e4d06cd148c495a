"""How the time of an evaluation grows with ten times the tiles, the layers or the cores."""

from cases import bundled_chip
from memory import peak_memory_mb
from timing import time_fused, time_plan

from stream_sim.formats.workload import read_workload

INPUT = next(tensor.name for tensor in read_workload("fsrcnn").tensors.values() if tensor.kind == "input")


def tall_image(times: int) -> tuple[int, float]:
    return time_fused(read_workload("fsrcnn", input_shapes={INPUT: (1, 1, 1_250 * times, 960)}), {"OY": 1})


def deep_encoder(times: int) -> tuple[int, float]:
    return time_plan(read_workload("bert", dims={"layers": 6 * times}), "quad_core", None)


def large_mesh(times: int, tile_rows: int) -> tuple[int, float]:
    """Every layer is split over all the cores."""
    chip, (rows, columns) = bundled_chip("mesh_4x4"), {1: (2, 3), 10: (6, 10)}[times]
    chip["cores"][0]["count"], chip["links"][0]["mesh"] = rows * columns, {"rows": rows, "cols": columns}
    chip["offchip"]["cores"] = [[0], [columns - 1], [(rows - 1) * columns], [rows * columns - 1]]
    mapping = {"stacks": "all", "layers": [{"match": "*", "split": {"OX": rows * columns}, "tile": {"OY": tile_rows}}]}
    return time_plan(read_workload("fsrcnn"), chip, mapping)


MEASURES = {
    "tiles": tall_image,
    "layers": deep_encoder,
    "cores": lambda times: large_mesh(times, 6 * times),
    "cores and tiles at once": lambda times: large_mesh(times, 12),
}
for what, measure in MEASURES.items():
    (few, quick), (many, slow) = measure(1), measure(10)
    print(f"Ten times the {what}: {slow / quick:.1f} times the time ({few:,} and {many:,} tiles; {1e3 * slow:.1f} ms).")
print(f"The whole process peaked at {peak_memory_mb():.0f} MB.")
