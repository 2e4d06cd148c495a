"""Runs inside ZigZag's environment: its best mapping of each distinct layer of its ResNet-18, on its two macros."""

import json

from in_zigzag_search import INPUTS, search
from zigzag.cost_model.cost_model_imc import CostModelEvaluationForIMC


def figures(cost: CostModelEvaluationForIMC) -> dict:
    operands = [str(operand) for operand in cost.mem_energy_breakdown]
    return {
        "name": cost.layer.name,
        "sizes": {str(loop): size for loop, size in cost.layer.layer_dim_sizes.items()},
        "spatial": {
            str(dimension): {str(loop): lanes for loop, lanes in loops.items()}
            for dimension, loops in cost.layer.spatial_mapping.items()
        },
        "temporal": {
            str(operand): [[(str(loop), trips) for loop, trips in level] for level in levels]
            for operand, levels in cost.temporal_mapping.mapping_dic_origin.items()
        },
        "clock_ns": cost.tclk,
        "macro_pj": cost.mac_energy,
        "memory_pj": dict(zip(operands, cost.mem_energy_breakdown.values(), strict=True)),  # innermost first
        "energy_pj": cost.energy_total,
        "compute_cycles": cost.ideal_temporal_cycle,
        "cycles": cost.latency_total2,
        "words": {  # of each memory's widest access
            str(operand): [{direction.value: n for direction, n in level.data.items()} for level in levels]
            for operand, levels in cost.memory_word_access.items()
        },
    }


paths = [str(INPUTS / f"hardware/{name}.yaml") for name in ("aimc", "dimc")]
found = {path: search(path, "default_imc", lpf_limit=4, mixes_loops=True) for path in paths}
print(json.dumps({path: [figures(cost) for cost, _ in costs] for path, costs in found.items()}, default=float))
