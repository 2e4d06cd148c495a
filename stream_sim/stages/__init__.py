"""The pipeline, under the names that users of Stream know."""

from stream_sim.stages.main import Context, MainStage, Stage
from stream_sim.stages.standard import (
    AcceleratorParserStage,
    GenerateCNWorkloadHybridStage,
    InterCoreMappingStage,
    IntraCoreMappingStage,
    ONNXModelParserStage,
)
from stream_sim.stages.stream_names import say_no_effect

# One stage reads every format.
StreamONNXModelParserStage = UserDefinedModelParserStage = ONNXModelParserStage


class LayerSplittingStage(Stage):
    """Only says that it is not needed."""

    def run(self, context: Context) -> None:
        context.assumptions.append(say_no_effect("LayerSplittingStage"))


class CustomSpatialMappingGeneratorStage(Stage):
    """Only says that it is not needed."""

    def run(self, context: Context) -> None:
        context.assumptions.append(say_no_effect("CustomSpatialMappingGeneratorStage"))


__all__ = [
    "AcceleratorParserStage",
    "Context",
    "CustomSpatialMappingGeneratorStage",
    "GenerateCNWorkloadHybridStage",
    "InterCoreMappingStage",
    "IntraCoreMappingStage",
    "LayerSplittingStage",
    "MainStage",
    "ONNXModelParserStage",
    "Stage",
    "StreamONNXModelParserStage",
    "UserDefinedModelParserStage",
]
