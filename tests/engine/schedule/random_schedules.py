"""Random schedules. As a script, it prints a digest of each, to compare ways of compiling."""

import hashlib
import json
import sys
from random import Random

from random_models import random_model
from random_plans import random_hardware, random_mapping, with_real_features

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload


def random_scme(seed):
    """None where the plan is rightly refused for lack of room."""
    rng = Random(seed)
    workload = read_workload(random_model(rng, rng.randint(1, 8)), weight_bits=rng.choice([4, 8]))
    hardware = random_hardware(rng)
    accelerator = read_hardware(with_real_features(rng, hardware) if seed % 2 else hardware)
    try:
        return stream_sim.evaluate(workload, accelerator, random_mapping(rng, workload, accelerator))
    except stream_sim.InputError as error:
        if "cannot hold" in str(error) or "leave no room" in str(error):
            return None
        raise


def digest(seed):
    scme = random_scme(seed)
    return scme and hashlib.sha256(json.dumps(scme.schedule.as_dict()).encode()).hexdigest()


if __name__ == "__main__":
    print(json.dumps([digest(int(seed)) for seed in sys.argv[1:]]))
