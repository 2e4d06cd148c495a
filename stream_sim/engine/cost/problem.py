"""An operation on a core, as arrays for the cost model.

A *transfer* between levels is one step of one operand's way to the array: from an outer memory to the instances of an
inner one, or to the PEs. A loop nest gives each transfer a tile, and all costs are sums over transfers.
"""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.operation import ArrayOperand, Operation, TileShape
from stream_sim.model.hardware.accelerator import FLOWS, READ_FLOWS, CoreType, MemoryLevel, Port
from stream_sim.model.loops import LOOP_COUNT, REDUCTION_LOOPS, Role
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, record

REDUCTION_MASK = sum(1 << loop for loop in REDUCTION_LOOPS)
INNER, OUTER = range(2)  # the sides of a transfer
TO_ARRAY, FROM_ARRAY, FILL, DRAIN = (FLOWS.index(flow) for flow in ("to_array", "from_array", "fill", "drain"))
SIDE_OF_FLOW = tuple(OUTER if flow in (TO_ARRAY, FROM_ARRAY) else INNER for flow in range(len(FLOWS)))
MOST_WINDOWS = 4

TRANSFER = record(
    operand=INDEX,
    parent=INDEX,  # the transfer of its outer memory; it comes earlier
    child=INDEX,
    memory=(INDEX, 2),  # by side; NONE is the array
    served=(NUMBER, 2),  # by side: the array dimensions that one instance spans, as a mask
    bits=NUMBER,
    wide_bits=NUMBER,  # of a partial sum
    is_output=FLAG,
    is_timed=FLAG,  # it can stall the array
    may_double=FLAG,  # a second buffer could save time
    keeps_overlap=FLAG,
    is_systolic=FLAG,
    loops=NUMBER,  # masks: those that index the operand, and those of its windows
    window_loops=NUMBER,
    window_count=INDEX,
    windows=(NUMBER, (MOST_WINDOWS, 5)),
    port=(INDEX, len(FLOWS)),  # by flow; NONE never stalls
    cycles_per_bit=(REAL, len(FLOWS)),
    access_bits=(NUMBER, len(FLOWS)),
    pj_per_bit=(REAL, len(FLOWS)),
    network_pj_per_bit=(REAL, len(FLOWS)),  # the part of that which is spent in the array's own network
    passes=NUMBER,  # which those rates include
    # These follow from the unrolling. By side and loop: the lanes of one instance, and those that are adjacent.
    lanes=(NUMBER, (2, LOOP_COUNT)),
    adjacent=(NUMBER, (2, LOOP_COUNT)),
    is_complete=(INDEX, 2),  # by side: no other instance has a share of its sums
)
LOOP = record(extent=NUMBER, lanes=NUMBER, trips=NUMBER)
MEMORY = record(size_bits=NUMBER, resident_bits=NUMBER, is_shared=FLAG)  # shared with the scheduler, see below
TASK = record(
    begins=FLAG,
    ends=FLAG,
    fits_outermost=FLAG,  # whether the mapper must see to that where the scheduler cannot
    ops_per_point=NUMBER,  # one that takes several cycles counts as so many
    overhead_cycles=NUMBER,
    skew_cycles=NUMBER,
    shift_rows=NUMBER,
    port_count=INDEX,  # the last is the way into a systolic array
    all_dimensions=NUMBER,  # as a mask
    sum_ports=NUMBER,  # those that carry outputs, as a mask
    op_pj=REAL,
    steps=REAL,
    points=REAL,
    outputs=REAL,
    sum_writes=REAL,  # by the array
    sum_read_pj=REAL,
)


class Problem(NamedTuple):
    transfers: Array
    memories: Array
    loops: Array
    task: Array  # of one record


def chain_of(operand: ArrayOperand, core: CoreType) -> list[tuple[int, Role]]:
    """The memories that an operand passes, outermost first, each with the role in which it holds it."""
    top = core.memories.index(core.outermost(operand.role))
    chain = [(top, operand.role)]
    role = operand.inner_role
    for index in range(top - 1, -1, -1) if role else ():
        memory = core.memories[index]
        is_inside = set(memory.shared_by) <= set(core.memories[chain[-1][0]].shared_by)
        if role in memory.holds and memory is not core.outermost(role) and is_inside:
            chain.append((index, role))
    return chain


def problem_of(operation: Operation, core: CoreType) -> tuple[Problem, list[tuple[int, Port]]]:
    """The problem, and its ports with their memories. Outer transfers come first, as the mapper settles them first."""
    chains = [chain_of(operand, core) for operand in operation.operands]
    order = sorted(
        ((operand, depth) for operand, chain in enumerate(chains) for depth in range(len(chain))),
        key=lambda at: (at[0] > 0 and at[1] == len(chains[at[0]]) - 1, min(at[1], len(chains[at[0]]) - 2), at),
    )
    transfers = np.zeros(len(order), TRANSFER)
    ports: dict[tuple[int, Port], int] = {}
    for transfer, (operand, depth) in zip(transfers, order, strict=True):
        transfer.operand = operand
        transfer.parent, transfer.child = (
            order.index((operand, d)) if (operand, d) in order else NONE for d in (depth - 1, depth + 1)
        )
        _describe_operand(transfer, operation.operands[operand], core)
        _describe_memories(transfer, [*chains[operand], None][depth : depth + 2][::-1], core, ports)
        _describe_zeros(transfer, operation, core, chains[operand][depth][0])
        _describe_network(transfer, core)
        transfer.passes = operation.operands[operand].passes
        for rates in (transfer.cycles_per_bit, transfer.pj_per_bit, transfer.network_pj_per_bit):
            rates *= transfer.passes
        is_innermost = depth == len(chains[operand]) - 2
        transfer.is_systolic = (
            is_innermost and core.systolic is not None and core.systolic == operation.operands[operand].inner_role
        )
        transfer.is_timed = transfer.is_systolic or (transfer.port != NONE).any()
    for transfer in transfers[::-1]:
        transfer.may_double = transfer.child != NONE and (transfer.is_timed or transfers[transfer.child].may_double)

    memories = np.zeros(len(core.memories), MEMORY)
    for index, memory in enumerate(core.memories):
        # The scheduler knows only the total size of an outermost memory, and only the blocks in it.
        is_shared = core.instances(memory) > 1 or index in transfers["memory"][:, INNER]
        memories[index] = (memory.size_bits, 0, is_shared)
    task = np.zeros(1, TASK)
    task["ops_per_point"], task["op_pj"], task["port_count"] = (
        operation.ops_on(core) * core.cycles_per_op,
        core.op_energy_pj * operation.active_share / core.cycles_per_op,
        len(ports) + 1,
    )
    task["sum_ports"] = sum(
        {1 << min(int(port), 62) for port in transfers["port"][transfers["is_output"]].flat if port != NONE}
    )
    task["all_dimensions"] = (1 << len(core.array)) - 1
    task["skew_cycles"] = sum(size - 1 for size in core.physical_sides) if core.systolic else 0
    task["shift_rows"] = core.physical_sides[0] if core.systolic in ("inputs", "weights") else 0
    task["overhead_cycles"] = core.tile_overhead_cycles + (0 if transfers["is_systolic"].any() else task["skew_cycles"])
    return Problem(transfers, memories, np.zeros(LOOP_COUNT, LOOP), task), list(ports)


def port_names(core: CoreType, ports: list[tuple[int, Port]]) -> list[str]:
    return [_port_name(core.memories[index], port) for index, port in ports] + ["the way into the systolic array"]


def pose(problem: Problem, shape: TileShape, fits_outermost: bool) -> None:
    problem.loops["extent"] = shape.extents
    task = problem.task[0]
    task["begins"], task["ends"], task["fits_outermost"] = shape.begins, shape.ends, fits_outermost


def _describe_operand(transfer: np.record, operand: ArrayOperand, core: CoreType) -> None:
    transfer["is_output"], transfer["bits"] = operand.role == "outputs", operand.bits
    transfer["wide_bits"] = max(operand.bits, core.accumulator_bits) if operand.grows else operand.bits
    transfer["loops"] = sum(1 << loop for loop in operand.loops)
    transfer["window_loops"] = sum(1 << window.loop | 1 << window.tap for window in operand.windows)
    transfer["window_count"] = len(operand.windows)
    for index, window in enumerate(operand.windows):
        transfer["windows"][index] = window


def _describe_memories(
    transfer: np.record, sides: list[tuple[int, Role] | None], core: CoreType, ports: dict[tuple[int, Port], int]
) -> None:
    transfer["memory"], transfer["port"], transfer["access_bits"] = NONE, NONE, 1
    for side, holder in enumerate(sides):
        if holder is None:
            continue
        index, role = holder
        memory = core.memories[index]
        transfer["memory"][side] = index
        transfer["served"][side] = sum(1 << n for n, (name, _) in enumerate(core.array) if name in memory.shared_by)
        transfer["keeps_overlap"] |= side == INNER and memory.keeps_overlap
        for flow, name in enumerate(FLOWS):
            if SIDE_OF_FLOW[flow] == side and (transfer["is_output"] or flow in (TO_ARRAY, FILL)):
                transfer["pj_per_bit"][flow] = memory.pj_per_bit(role, name)
                if port := memory.port(role, name):
                    transfer["port"][flow] = ports.setdefault((index, port), len(ports))
                    transfer["cycles_per_bit"][flow], transfer["access_bits"][flow] = (
                        1 / port.bits_per_cycle,
                        port.access_bits,
                    )


def _describe_zeros(transfer: np.record, operation: Operation, core: CoreType, outer: int) -> None:
    """An operand is unpacked as it leaves the outermost memory. A PE that idles leaves its own memories alone."""
    if transfer["parent"] == NONE and not transfer["is_output"]:
        for rates in ("cycles_per_bit", "pj_per_bit"):
            transfer[rates][TO_ARRAY] *= operation.operands[transfer["operand"]].packing
    if (
        transfer["child"] == NONE
        and transfer["parent"] != NONE
        and core.instances(core.memories[outer]) == core.pe_count
    ):
        transfer["pj_per_bit"] *= operation.active_share


def _describe_network(transfer: np.record, core: CoreType) -> None:
    """Data crosses the array's network where one instance of a memory serves several, or several PEs."""
    spanned = int(transfer["served"][OUTER]) & ~int(transfer["served"][INNER])
    if any(spanned >> n & 1 and size > 1 for n, (_, size) in enumerate(core.array)):
        is_sum = transfer["is_output"]  # a sum that is resumed goes to no PE, but to a memory
        transfer["network_pj_per_bit"][FILL] = core.multicast_pj_per_bit * (not is_sum or transfer["child"] != NONE)
        transfer["network_pj_per_bit"][DRAIN] = core.reduction_pj_per_bit * is_sum
        transfer["pj_per_bit"] += transfer["network_pj_per_bit"]


def _port_name(memory: MemoryLevel, port: Port) -> str:
    reads = {flow in READ_FLOWS for _, flow in port.carries}
    which = "the port" if len(reads) > 1 else "the read port" if True in reads else "the write port"
    if len(memory.ports) > 2 or (len(memory.ports) > 1 and len(reads) > 1):
        which = f"port {memory.ports.index(port)}"
    return f"{which} of {memory.name} ({port.bits_per_cycle:g} bit/cycle)"
