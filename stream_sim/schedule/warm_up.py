"""Compiles the scheduler's kernels into the cache, by running a workload that needs no mapper."""

from stream_sim.hardware.model import Accelerator, CoreType, Host, Link, Memory, OffchipMemory
from stream_sim.loops import LOOPS, ROLES
from stream_sim.schedule.simulator import Simulator
from stream_sim.tiling.plan import LayerPlan, Plan
from stream_sim.workload.model import Layer, Operand, Source, Tensor, Workload

if __name__ == "__main__":
    ones = (1,) * len(LOOPS)
    output = Operand((), (Source(Tensor("y", (), 8, "activation")),))
    workload = Workload("", (Layer("", "", "host", ones, (), (output,), host_operations=1),), (output,))
    core = CoreType("", (), 0.0, (Memory("", 8, ROLES, (), 0.0, 0.0),))
    port = Link("", "port", (0,), 1.0, memory="offchip")
    simulator = Simulator(workload, Accelerator("", 1.0, (core,), (port,), (OffchipMemory(0.0, 0.0),), host=Host(1.0)))
    simulator.simulate(simulator.price(Plan((LayerPlan((), (), ones),), ((0,),))))
