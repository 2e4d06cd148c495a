"""The pipeline's five steps, as stages."""

from stream_sim.pipeline import steps
from stream_sim.stages.main import Context, Stage
from stream_sim.support.errors import InputError


class AcceleratorParserStage(Stage):
    gives = ("accelerator",)

    def run(self, context: Context) -> None:
        context.accelerator = steps.read_accelerator(context.options)


class ONNXModelParserStage(Stage):
    gives = ("workload",)

    def run(self, context: Context) -> None:
        context.workload = steps.read_network(context.options)


class GenerateCNWorkloadHybridStage(Stage):
    needs, gives = ("accelerator", "workload"), ("constraints",)

    def run(self, context: Context) -> None:
        context.constraints = steps.apply_mapping(context.options, context.accelerator, context.workload)
        context.workload = context.constraints.workload


class IntraCoreMappingStage(Stage):
    needs, gives = ("constraints",), ("space",)

    def run(self, context: Context) -> None:
        context.space = steps.cost_layers(context.options, context.constraints)


class InterCoreMappingStage(Stage):
    needs, gives = ("space",), ("hall_of_fame",)

    def run(self, context: Context) -> None:
        mapped = context.space.constraints
        if (context.workload, context.accelerator) != (mapped.workload, mapped.accelerator):
            raise InputError(
                "A stage changed the workload or the accelerator after the mapping was applied to them. "
                "Put it before GenerateCNWorkloadHybridStage."
            )
        context.hall_of_fame = steps.search(context.options, context.space, context.assumptions)
        context.evaluations = context.hall_of_fame[0].search.evaluations
