"""Reads the time of each node from a profile of ONNX Runtime.

Events are listed as they end. A "Node" event is a call on the CPU, which on a GPU only launches the work. The "Kernel"
events that follow it, with its `op_name` and lately its name as `parent_name`, are that work on the device.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.support.errors import InputError

_SUFFIX = "_kernel_time"
_GPUS = ("CUDAExecutionProvider", "ROCMExecutionProvider")
_WITH_SUBGRAPHS = ("If", "Loop", "Scan")
_CURE = "Give the file that ONNX Runtime writes with enable_profiling, once end_profiling has closed it."


class Profile(NamedTuple):
    samples: list[tuple[str, str, float]]  # a name, the index of its node, and microseconds
    notes: list[str]
    numbered: frozenset[str]  # the names that are a type and an index, as those of nodes without a name are


@dataclass
class _Call:
    name: str
    op: str
    index: str
    is_on_gpu: bool
    start_us: float
    cpu_us: float
    kernels_us: list[float] = field(default_factory=list)


def read_profile(path: Path, text: str, most_us: float) -> Profile:
    try:
        events = json.loads(text)
        calls, stray_us = _calls(events["traceEvents"] if isinstance(events, dict) else events)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{path}: this file is cut short, or is not a profile. {_CURE}") from None
    if not calls or not all(0 <= us <= most_us for call in calls for us in (call.cpu_us, *call.kernels_us)):
        raise InputError(f"{path}: this profile has no valid times of nodes. {_CURE}")
    has_kernels = any(call.kernels_us for call in calls)
    if not has_kernels and (launch := next((call for call in calls if call.is_on_gpu), None)):
        raise InputError(
            f'{path}: "{launch.name}" ran on a GPU, but no Kernel event gives a node\'s time there, only that of its '
            "launch. Profile with a build of ONNX Runtime that has --enable_cuda_profiling or --enable_rocm_profiling."
        )
    samples = [
        (call.name, call.index, sum(call.kernels_us) if call.kernels_us else call.cpu_us)
        for call in calls
        if call.kernels_us or not call.is_on_gpu  # else it launched nothing, as a reshape
    ]
    notes = ["The times are those of ONNX Runtime's kernels, on whatever device it used."]
    notes += ["A node on a GPU takes the sum of its Kernel events, without its launch."] * has_kernels
    notes += [f"{stray_us:,.6g} us of Kernel events belong to no node, and are left out."] * bool(stray_us)
    return Profile(samples, notes, frozenset(call.name for call in calls if call.name == f"{call.op}_{call.index}"))


def _calls(events: list[dict[str, Any]]) -> tuple[list[_Call], float]:
    """Those of the main graph, and the device's time that is none of theirs, such as to copy the inputs."""
    calls: list[_Call] = []
    stray_us = 0.0
    for event in events:
        args = event.get("args", {})
        if event.get("cat") == "Node" and event["name"].endswith(_SUFFIX):
            name, op, index = event["name"].removesuffix(_SUFFIX), args.get("op_name"), args.get("node_index")
            is_on_gpu = args.get("provider") in _GPUS
            call = _Call(name, str(op), str(index), is_on_gpu, float(event.get("ts", 0)), float(event["dur"]))
            # A subgraph's nodes are numbered afresh, and their time is within that of the node that runs them.
            while call.op in _WITH_SUBGRAPHS and calls and calls[-1].start_us > call.start_us:
                call.kernels_us += calls.pop().kernels_us
            calls.append(call)
        elif event.get("cat") == "Kernel":
            if calls and _has_launched(calls[-1], args):
                calls[-1].kernels_us.append(float(event["dur"]))
            else:
                stray_us += float(event["dur"])
    return calls, stray_us


def _has_launched(call: _Call, kernel_args: dict[str, Any]) -> bool:
    return bool(
        kernel_args.get("op_name") == call.op and kernel_args.get("parent_name", call.name).startswith(call.name)
    )
