"""Runs inside ZigZag's environment: its search of each distinct layer of its own ResNet-18, from off-chip memory."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zigzag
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
MODEL = str(INPUTS / "workload/resnet18.onnx")


class DistinctLayersStage(Stage):
    """In place of `WorkloadStage`, so that neither parsing nor saving is timed."""

    def run(self) -> Iterator:
        options, distinct = dict(self.kwargs), {}
        for layer in options.pop("workload").topological_sort():
            if isinstance(layer, LayerNode) and layer.type in ("Conv", "Gemm"):
                distinct.setdefault((str(layer.layer_dim_sizes), str(layer.pr_scaling_factors)), layer)
        first, *rest = self.list_of_callables
        for layer in distinct.values():
            start = time.process_time()
            [(cost, _)] = first(rest, layer=layer, **options).run()
            yield cost, time.process_time() - start


def search(hardware: str, mapping: str, lpf_limit: int, mixes_loops: bool) -> list[tuple[Any, float]]:
    """Each layer's best cost and its CPU seconds, by the stages and the defaults of `zigzag.api`."""
    stages = [ONNXModelParserStage, AcceleratorParserStage, DistinctLayersStage, MinimalLatencyStage]
    stages += [SpatialMappingGeneratorStage, MinimalLatencyStage, TemporalMappingGeneratorStage, CostModelStage]
    return MainStage(
        stages,
        accelerator=hardware,
        workload=MODEL,
        mapping=str(INPUTS / f"mapping/{mapping}.yaml"),
        loma_lpf_limit=lpf_limit,
        loma_show_progress_bar=False,
        nb_mappings_generated=3,
        enable_mix_spatial_mapping_generation=mixes_loops,
        access_same_data_considered_as_no_access=True,
        temporal_mapping_type=TemporalMappingType.UNEVEN,
    ).run()
