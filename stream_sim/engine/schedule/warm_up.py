"""Compiles the scheduler's kernels into the cache, by running a workload that needs no mapper."""

from stream_sim.engine.schedule.simulator import Simulator
from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.model.hardware.accelerator import Accelerator, CoreType, Host, Link, MemoryLevel, OffchipMemory
from stream_sim.model.loops import LOOPS, ROLES
from stream_sim.model.workload.network import Layer, Operand, Source, Tensor, Workload

if __name__ == "__main__":
    ones = (1,) * len(LOOPS)
    output = Operand((), (Source(Tensor("y", (), 8, "activation")),))
    workload = Workload("", (Layer("", "", "host", ones, (), (output,), host_operations=1),), (output,))
    core = CoreType("", (), 0.0, (MemoryLevel("", 8, ROLES, (), 0.0, 0.0),))
    port = Link("", "port", (0,), 1.0, memory="offchip")
    simulator = Simulator(workload, Accelerator("", 1.0, (core,), (port,), (OffchipMemory(0.0, 0.0),), host=Host(1.0)))
    simulator.simulate(simulator.cost(Plan((LayerPlan((), (), ones),), ((0,),))))
