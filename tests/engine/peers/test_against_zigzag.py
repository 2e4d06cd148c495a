"""Our counts and energies on ZigZag's mappings, and our mapper against its choices.

docs/internals/peer-validation.md states the conventions in which the two differ.
"""

import math
from typing import NamedTuple

import pytest
from zigzag_mappings import FLOWS, OPERANDS, nest_of, read_cases, with_unrolling

from stream_sim.report.inspect.layer_cost import LayerCost

FIGURE_OF_GOAL = {"latency": "cycles", "energy": "energy_pj"}
UPWARD = {"to_array": "from_array", "fill": "drain"}  # the flow of sums that each downward one answers


class Flow(NamedTuple):
    """One direction of one operand at one memory, in both models."""

    label: str
    mapping: dict
    cost: LayerCost  # ours, of that mapping
    letter: str
    depth: int  # 0 is the operand's innermost memory
    name: str

    @property
    def operand(self):
        return OPERANDS[self.letter]

    @property
    def memory(self):
        return [memory for memory in self.cost.core_type.memories if self.operand in memory.holds][self.depth]

    @property
    def level(self):
        return self.mapping["levels"][self.letter][self.depth]

    @property
    def port(self):
        return self.memory.port(self.operand, self.name)

    @property
    def word_pj(self):
        return self.port.bits_per_cycle * self.memory.pj_per_bit(self.operand, self.name)

    def ours(self, figure="elements"):
        return getattr(self.cost.accesses.get((self.memory.name, self.operand, self.name)), figure, 0)

    def theirs(self, figure="elements"):
        return self.level[figure][FLOWS.index(self.name)]

    def beside(self, name, outwards=0):
        return self._replace(name=name, depth=self.depth + outwards)


@pytest.fixture(scope="module")
def cases(shared):
    return {case.name: case for case in read_cases(shared / "peers/zigzag")}


@pytest.fixture(scope="module")
def exact(cases):
    """Each mapping that divides exactly, with our cost of it. Double buffers change no count."""
    costed = {
        f"{case.name} {index}": (mapping, case.cost(nest=nest_of(mapping) | {"double_buffered": {}}))
        for case in cases.values()
        for index, mapping in enumerate(case.mappings)
        if mapping["divides_exactly"]
    }
    assert len(costed) == 96
    return costed


def flows_of(label, mapping, cost):
    for letter, chain in mapping["levels"].items():
        for depth, level in enumerate(chain):
            for name in FLOWS:
                yield Flow(f"{label}: {letter} {level['memory']} {name}", mapping, cost, letter, depth, name)


def zigzags_elements(flow):
    """Where several registers share a sum, ZigZag starts only one of them from zero. The others read."""
    if (flow.letter, flow.depth, flow.name) != ("O", 0, "to_array"):
        return flow.ours()
    shares, sums = flow.beside("drain").ours(), flow.beside("from_array", outwards=1).ours()
    return flow.ours() + shares - sums


def zigzags_charge(flow):
    """The elements that ZigZag's energy pays for, and the bits of each, from our counts."""
    if flow.letter == "O":
        down = next(name for name, up in UPWARD.items() if flow.name in (name, up))
        is_taken_up_again = zigzags_elements(flow.beside(down)) > 0
        if flow.name == down and not is_taken_up_again:
            return 0, 0
        # A first accumulation pays for a read too. All sums of a flow have one width: wide if any come back
        # down, even the finished ones, and otherwise narrow, even if other registers hold a share of them.
        return flow.beside(UPWARD[down]).ours(), 16 if is_taken_up_again else 8
    if (flow.letter, flow.name) == ("I", "to_array") and flow.depth > 0:
        # Only instances with the same tile share a read, so the overlap of their windows is read again.
        inner, spatial = flow.beside("fill", outwards=-1), flow.cost.nest["spatial"]
        copies = math.prod(loops.get("K", 1) for name, loops in spatial.items() if name not in inner.memory.shared_by)
        return inner.ours() // copies, 8
    return flow.ours(), 8


def energy_in_bursts(flow, elements, bits):
    """ZigZag rounds bursts up to whole accesses off the chip too, and drops the total's last fraction of a word."""
    port, burst = flow.port, flow.theirs("burst_elements")
    access_bits = port.bits_per_cycle if flow.level["memory"] == "dram" else port.access_bits
    charged_bits = math.ceil(burst * bits / access_bits) * access_bits * elements / burst
    return charged_bits // port.bits_per_cycle * flow.word_pj


def test_element_counts_are_equal_but_for_sums_that_start_from_zero(exact):
    flows = [flow for label, pair in exact.items() for flow in flows_of(label, *pair)]
    assert {f.label: zigzags_elements(f) for f in flows} == {f.label: f.theirs() for f in flows}
    assert sum(f.ours() for f in flows) == sum(a.elements for _, cost in exact.values() for a in cost.accesses.values())


def test_element_counts_need_no_convention_where_each_sum_has_one_register(exact):
    plain = [
        label
        for label, (mapping, _) in exact.items()
        if not any(
            loop in ("C", "FY", "FX") and lanes > 1 for loop, lanes in mapping["levels"]["O"][1]["spatial_below"]
        )
    ]
    equal = [label for label, pair in exact.items() if all(f.ours() == f.theirs() for f in flows_of(label, *pair))]
    assert equal == plain


def test_energy_is_within_two_percent_with_no_convention(exact):
    theirs = {label: mapping["energy_pj"]["total"] for label, (mapping, _) in exact.items()}
    assert {label: cost.energy_pj for label, (_, cost) in exact.items()} == pytest.approx(theirs, rel=0.02)


def test_zigzags_energy_follows_from_our_counts_by_its_conventions(exact):
    for label, (mapping, cost) in exact.items():
        charges = [(flow, *zigzags_charge(flow)) for flow in flows_of(label, mapping, cost)]
        memories = sum(energy_in_bursts(flow, elements, bits) for flow, elements, bits in charges if elements)
        operations = cost.energy_pj - sum(access.energy_pj for access in cost.accesses.values())
        assert memories == pytest.approx(mapping["energy_pj"]["memory"], rel=1e-9), label
        assert operations == pytest.approx(mapping["energy_pj"]["mac"], rel=1e-9), label


def test_a_flow_on_the_chip_that_no_convention_touches_costs_the_same(exact):
    """To within the fraction of a word that ZigZag drops."""
    flows = [flow for label, pair in exact.items() for flow in flows_of(label, *pair) if flow.ours()]
    untouched = [
        flow
        for flow in flows
        if flow.level["memory"] != "dram" and zigzags_charge(flow) == (flow.ours(), flow.ours("bits") / flow.ours())
    ]
    assert len(untouched) > len(flows) / 2
    for flow in untouched:
        assert math.floor(round(flow.ours("energy_pj") / flow.word_pj, 5)) == flow.theirs("words"), flow.label


@pytest.fixture(scope="module")
def gain(cases):
    """The best of ZigZag's mappings of a layer over our mapper's, both costed as loop nests of a user."""
    theirs = {name: [case.cost(nest=nest_of(mapping)) for mapping in case.mappings] for name, case in cases.items()}
    assert sum(map(len, theirs.values())) == 174

    def gain(name, goal):
        case, figure = cases[name], FIGURE_OF_GOAL[goal]
        searched = case if case.is_free else with_unrolling(case, case.mappings[0]["spatial"])
        ours = case.cost(nest=searched.cost(minimize=goal).nest)
        return round(min(getattr(cost, figure) for cost in theirs[name]) / getattr(ours, figure), 12)

    return gain


@pytest.mark.parametrize("goal", FIGURE_OF_GOAL)
@pytest.mark.slow
@pytest.mark.sampled(2)
def test_our_mapper_is_at_least_as_good(cases, gain, goal):
    gains = {name: gain(name, goal) for name in cases}
    assert {name: ratio for name, ratio in gains.items() if ratio < 1} == {}
