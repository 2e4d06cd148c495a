"""Runs inside Stream 0.0.8's environment: times its evaluations of an ONNX model in row tiles."""

import json
import random
import sys
import time

from stream.classes import stages
from stream.classes.cost_model.cost_model import StreamCostModelEvaluation
from zigzag.classes.stages import AcceleratorParserStage, MainStage

EVALUATIONS = 8
seconds = []
untimed_run = StreamCostModelEvaluation.run


def timed_run(scme: StreamCostModelEvaluation) -> None:
    start = time.process_time()
    untimed_run(scme)
    seconds.append(time.process_time() - start)
    if len(seconds) == EVALUATIONS:
        print(json.dumps({"tiles": scme.workload.number_of_nodes(), "seconds": seconds}))
        raise SystemExit


random.seed(0)
StreamCostModelEvaluation.run = timed_run
MainStage(
    [
        AcceleratorParserStage,
        stages.StreamONNXModelParserStage,
        stages.GenerateCNWorkloadHybridStage,
        stages.IntraCoreMappingStage,
        stages.InterCoreMappingStage,
    ],
    accelerator="stream.inputs.examples.hardware.TPU_like_quad_core",
    workload_path=sys.argv[1],
    mapping_path="stream.inputs.examples.mapping.tpu_like_quad_core",
    cn_define_mode=1,
    hint_loops=[("OY", "all")],
    loma_lpf_limit=4,  # only shortens its set-up, which is not timed
    nb_ga_individuals=EVALUATIONS,
    nb_ga_generations=1,
    node_hw_performances_path="outputs/costs.pickle",
    scheduler_candidate_selection="memory",
    operands_to_prefetch=[],
    plot_hof=False,
    plot_file_name="outputs/plot",
).run()
