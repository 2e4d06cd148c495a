"""Default searches on Stream's 2025 quad-core, against the limits that follow from its port and its arrays."""

import statistics

from cases import SEEDS, on_streams_quad_core

import stream_sim

LIMITS = {"resnet18": (11_830_440 + 5_800) * 8 // 64, "fsrcnn": 108 * 540 * 960 // 4}

for name, limit in LIMITS.items():
    latencies = [stream_sim.explore(**on_streams_quad_core(name), seed=seed)[0].latency for seed in SEEDS]
    median = statistics.median(latencies)
    print(
        f"{name}: {median:,} cycles, {median / limit:.4f} times the limit of {limit:,}. "
        f"The worst seed is {max(latencies) / min(latencies) - 1:.2%} above the best."
    )
