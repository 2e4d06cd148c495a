"""The pipeline, under the names that users of Stream know."""

from stream_sim.stages.pipeline import Context, MainStage, Stage
from stream_sim.stages.standard import (
    AcceleratorParserStage,
    GenerateCNWorkloadHybridStage,
    InterCoreMappingStage,
    IntraCoreMappingStage,
    ONNXModelParserStage,
)

__all__ = [
    "AcceleratorParserStage",
    "Context",
    "GenerateCNWorkloadHybridStage",
    "InterCoreMappingStage",
    "IntraCoreMappingStage",
    "MainStage",
    "ONNXModelParserStage",
    "Stage",
]
