"""The time that the ports of the cores' outermost memories need, for tiles and transfers together.

Put a price on a cycle of each port. T cycles of all ports are worth at least the transfers, and each layer on the core
where it is cheapest. So any prices give a bound. Those tried here charge one for each bit, on the ports that some kinds
of traffic may take.
"""

from collections.abc import Sequence

import numpy as np

from stream_sim.engine.bounds.journeys import Crossing, choices_of
from stream_sim.engine.bounds.work import ComputeWork
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.memories import Memory


class Ports:
    def __init__(self, accelerator: Accelerator, memories: tuple[Memory, ...], work: ComputeWork) -> None:
        self._memories, self._work = memories, work
        self._first = np.cumsum([0, *(len(memory.ports) for memory in memories)]).tolist()
        self._rates = np.array([rate for memory in memories for _, rate in memory.ports])
        # A core's port goes by an operand that its memory holds, and its number there.
        self._of_cores = {port: np.full(len(accelerator.cores), len(self._rates)) for port in work.port_cycles}
        for first, memory in zip(self._first, memories, strict=False):
            for core, role in memory.serves if memory.kind == "core" else ():
                for number in range(len(memory.ports)):
                    if (role, number) in self._of_cores:
                        self._of_cores[role, number][core] = first + number

    def cycles(self, crossings: Sequence[Crossing]) -> float:
        """For this traffic over the border of a group of cores' memories, and the tiles that must run there."""
        taken = [(each.bits, ports) for each in crossings if (ports := self._taken_by(each))]
        best = 0.0
        for choice in choices_of(taken):
            priced, prices = [port for _, ports in choice for port in ports], np.zeros(len(self._rates) + 1)
            prices[priced] = self._rates[priced]
            tiles = self._work.least_price({port: prices[numbers] for port, numbers in self._of_cores.items()})
            best = max(best, (sum(bits for bits, _ in choice) + tiles) / float(prices.sum()))
        return best

    def _taken_by(self, crossing: Crossing) -> list[int]:
        """Empty, if some memory takes this traffic on no port."""
        ports = []
        for n in crossing.sources if crossing.is_outbound else crossing.targets:
            memory = self._memories[n]
            number = (memory.drain_ports if crossing.is_outbound else memory.fill_ports)[crossing.is_constant]
            if number is None:
                return []
            ports.append(self._first[n] + number)
        return ports
