"""Runs inside SCALE-Sim's environment: the compute cycles of each row of each topology, on each configuration."""

import json
import sys

from scalesim.layout_utils import layouts
from scalesim.scale_config import scale_config
from scalesim.single_layer_sim import single_layer_sim
from scalesim.topology_utils import topologies


def compute_cycles(config_path: str, topology_path: str) -> list[int]:
    config, topology, cycles = scale_config(), topologies(), []
    config.read_conf_file(config_path)
    topology.load_arrays(topology_path, mnk_inputs="gemm" in topology_path.rpartition("/")[2])
    for index in range(topology.get_num_layers()):
        layer = single_layer_sim()
        layer.set_params(index, config, topology, layouts(), verbose=False)
        layer.run()
        _, total, stalls, *_ = layer.get_compute_report_items()
        cycles.append(int(total - stalls))
    return cycles


print(json.dumps([compute_cycles(*pair) for pair in json.loads(sys.argv[1])]))
