"""Runs inside ZigZag's environment: times its search of each distinct layer of its own ResNet-18 on `tpu_like`."""

import json
import time
from pathlib import Path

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
MODEL, HARDWARE = str(INPUTS / "workload/resnet18.onnx"), str(INPUTS / "hardware/tpu_like.yaml")
seconds = {}


class TimedLayersStage(Stage):
    """In place of `WorkloadStage`, so that neither parsing nor saving is timed."""

    def run(self) -> list:
        options, distinct = dict(self.kwargs), {}
        for layer in options.pop("workload").topological_sort():
            if isinstance(layer, LayerNode) and layer.type in ("Conv", "Gemm"):
                distinct.setdefault((str(layer.layer_dim_sizes), str(layer.pr_scaling_factors)), layer)
        first, *rest = self.list_of_callables
        for layer in distinct.values():
            start = time.process_time()
            list(first(rest, layer=layer, **options).run())
            seconds[layer.name] = time.process_time() - start
        return []


MainStage(  # the search and the defaults of zigzag.api.get_hardware_performance_zigzag
    [
        ONNXModelParserStage,
        AcceleratorParserStage,
        TimedLayersStage,
        MinimalLatencyStage,
        SpatialMappingGeneratorStage,
        MinimalLatencyStage,
        TemporalMappingGeneratorStage,
        CostModelStage,
    ],
    accelerator=HARDWARE,
    workload=MODEL,
    mapping=str(INPUTS / "mapping/tpu_like.yaml"),
    loma_lpf_limit=6,
    loma_show_progress_bar=False,
    nb_mappings_generated=3,
    enable_mix_spatial_mapping_generation=False,
    access_same_data_considered_as_no_access=True,
    temporal_mapping_type=TemporalMappingType.UNEVEN,
).run()
print(json.dumps({"model": MODEL, "hardware": HARDWARE, "seconds": seconds}))
