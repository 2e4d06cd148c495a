"""Runs inside ZigZag's environment: its best mapping of each distinct layer of its ResNet-18, on its two macros."""

import json
from collections.abc import Iterator
from pathlib import Path

import zigzag
from zigzag.cost_model.cost_model_imc import CostModelEvaluationForIMC
from zigzag.mapping.temporal_mapping import TemporalMappingType
from zigzag.stages.evaluation.cost_model_evaluation import CostModelStage
from zigzag.stages.main import MainStage
from zigzag.stages.mapping.spatial_mapping_generation import SpatialMappingGeneratorStage
from zigzag.stages.mapping.temporal_mapping_generator_stage import TemporalMappingGeneratorStage
from zigzag.stages.parser.accelerator_parser import AcceleratorParserStage
from zigzag.stages.parser.onnx_model_parser import ONNXModelParserStage
from zigzag.stages.results.reduce_stages import MinimalLatencyStage
from zigzag.stages.stage import Stage
from zigzag.workload.layer_node import LayerNode

INPUTS = Path(zigzag.__file__).parent / "inputs"


class DistinctLayersStage(Stage):
    """In place of `WorkloadStage`. Each layer runs alone, from off-chip memory."""

    def run(self) -> Iterator:
        options, distinct = dict(self.kwargs), {}
        for layer in options.pop("workload").topological_sort():
            if isinstance(layer, LayerNode) and layer.type in ("Conv", "Gemm"):
                distinct.setdefault((str(layer.layer_dim_sizes), str(layer.pr_scaling_factors)), layer)
        first, *rest = self.list_of_callables
        for layer in distinct.values():
            yield from first(rest, layer=layer, **options).run()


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


def layers_on(hardware: Path) -> list[dict]:
    """The search of zigzag.api.get_hardware_performance_zigzag_imc, without its reports."""
    stages = [ONNXModelParserStage, AcceleratorParserStage, DistinctLayersStage, MinimalLatencyStage]
    stages += [SpatialMappingGeneratorStage, MinimalLatencyStage, TemporalMappingGeneratorStage, CostModelStage]
    found = MainStage(
        stages,
        accelerator=str(hardware),
        workload=str(INPUTS / "workload/resnet18.onnx"),
        mapping=str(INPUTS / "mapping/default_imc.yaml"),
        loma_lpf_limit=4,
        loma_show_progress_bar=False,
        nb_mappings_generated=3,
        enable_mix_spatial_mapping_generation=True,
        access_same_data_considered_as_no_access=True,
        temporal_mapping_type=TemporalMappingType.UNEVEN,
    ).run()
    return [figures(cost) for cost, _ in found]


paths = [INPUTS / f"hardware/{name}.yaml" for name in ("aimc", "dimc")]
print(json.dumps({str(path): layers_on(path) for path in paths}, default=float))
