"""Each term by arithmetic. A toy core has 8 x 8 PEs over K and C, and its port moves 8 B a cycle at 10 pJ a bit."""

import pickle
from dataclasses import replace

import pytest
from bound_networks import classifier, network
from onnx import helper
from toys import chain, chip, on

import stream_sim
from stream_sim.engine.bounds import both_bounds, lower_bound
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.workload import read_workload
from stream_sim.model.mapping.constraints import resolve

MAP_BYTES, PIXELS = 16 * 16 * 16, 16 * 16  # of a toy feature map
ONE, TWO = chain(("a", 16, 1)), chain(("a", 16, 3), ("b", 16, 3))
FAST = {"bandwidth": "8192 bit/cycle", "energy": "10 pJ/bit"}


def constraints_of(model, hardware, mapping=None):
    workload = read_workload(model)
    return resolve(read_mapping(mapping, workload), workload, read_hardware(hardware))


def bound_of(*problem):
    return lower_bound(constraints_of(*problem))


def cycles_of(bound, resource):
    return next(term.cycles for term in bound.latency_terms if term.resource == resource)


def test_inputs_weights_and_outputs_cross_the_port_once():
    bound, moved_bytes = bound_of(ONE, chip(cores=2)), 2 * MAP_BYTES + 16 * 16
    assert (bound.latency_cycles, bound.resource_kind) == (moved_bytes / 8, "offchip")
    assert bound.resource == "the off-chip port"
    assert bound.energy_pj == moved_bytes * 8 * 10 + 16 * 16 * PIXELS * 0.5


def test_a_streaming_plan_reaches_both_bounds():
    scme = stream_sim.evaluate(ONE, chip(core={"array": {"rows": 16, "cols": 16}}), on(("a", [0], {"tile": {"OY": 1}})))
    assert (scme.latency_gap, scme.energy_gap) == (1, 1)


def test_what_a_stride_skips_is_not_counted():
    model = network([helper.make_node("Conv", ["x", "w"], ["y"], strides=[2, 2])], [1, 8, 16, 16], {"w": (8, 8, 1, 1)})
    assert bound_of(model, chip()).latency_cycles == (8 * 8 * 8 + 8 * 8 + 8 * 8 * 8) / 8


def test_ports_add_up_unless_a_narrow_link_follows():
    assert bound_of(ONE, chip(cores=4, offchip=chip()["offchip"] | {"ports": 2})).latency_cycles == 8448 / 16
    links = [{"between": [0, 1], "bandwidth": "16 bit/cycle", "energy": "0 pJ/bit"}]
    far = chip(cores=2, offchip=chip()["offchip"] | {"cores": [0]}, links=links)
    mapped, unmapped = both_bounds(constraints_of(ONE, far, on(("a", [1]))))
    assert (mapped.latency_cycles, unmapped.latency_cycles) == ((MAP_BYTES + 256) / 2, 8448 / 8)  # a link each way


def test_weights_on_a_channel_of_their_own():
    bound = bound_of(TWO, chip(cores=4, offchip=chip()["offchip"] | {"weight_bandwidth": "2 bit/cycle"}))
    assert bound.latency_cycles == 2 * 16 * 16 * 9 * 8 / 2


def link(bits_per_cycle, **shape):
    return shape | {"bandwidth": f"{bits_per_cycle} bit/cycle"}


IN_BITS, OUT_BITS = (MAP_BYTES + 256) * 8, MAP_BYTES * 8  # of ONE


@pytest.mark.parametrize(
    ("links", "cycles"),
    [
        ([link(64, between=[0, 1]), link(4, between=[1, 2]), link(64, between=[2, 3])], IN_BITS / 4),
        ([link(64, between=[0, 1]), link(4, bus=[1, 2]), link(64, between=[2, 3])], (IN_BITS + OUT_BITS) / 4),
        ([link(4, ring=[0, 1, 3, 2])], IN_BITS / (4 + 4)),
        ([link(4, ring=[0, 1, 3, 2], one_way=True)], IN_BITS / 4),
        ([link(64, mesh=[[0, 1], [2, 3]], interface="4 bit/cycle")], IN_BITS / 4),
        ([link(4, ring=[0, 1, 2, 3], one_way=True, network=name) for name in "ab"], IN_BITS / (4 + 4)),
    ],
)
def test_the_narrowest_cut_may_lie_anywhere_on_the_way(links, cycles):
    problem = ONE, chip(cores=4, offchip=FAST | {"cores": [0]}, links=links), on(("a", [3], {"tile": {"OY": 1}}))
    bound = bound_of(*problem)
    assert (bound.latency_cycles, bound.resource) == (cycles, "links of core 3")
    assert stream_sim.evaluate(*problem).latency >= cycles


def test_two_memories_of_one_core_are_joined_only_by_its_loop_or_off_chip():
    holdings = {"in": ["inputs", "weights"], "out": ["outputs"]}
    memories = [
        {"name": name, "size": "1 MiB", "holds": holds, "energy": "0 pJ/bit"} for name, holds in holdings.items()
    ]
    bound = bound_of(TWO, chip(core={"memories": memories}, links=[link(16, between=[0, 0])]))
    assert cycles_of(bound, "links of core 0") == (2 * MAP_BYTES + 2 * 2304) * 8 / (64 + 16)


def test_an_endpoint_has_its_own_port_and_links():
    camera = {"name": "camera", "holds": "inputs", "bandwidth": "4 bit/cycle", "energy": "0 pJ/bit"}
    bound = bound_of(ONE, chip(endpoints=[camera], links=[link(2, between=["camera", 0])]))
    assert (cycles_of(bound, "the camera port"), bound.latency_cycles) == (MAP_BYTES * 8 / 4, MAP_BYTES * 8 / 2)
    assert cycles_of(bound, "the off-chip port") == (256 + MAP_BYTES) / 8


def test_all_traffic_is_written_to_each_buffer_and_read_from_it():
    buffer = {"size": "1 MiB", "cores": [0], "energy": "0 pJ/bit"}
    l3 = {"name": "l3", "read_bandwidth": "16 bit/cycle", "write_bandwidth": "64 bit/cycle"}
    bound = bound_of(ONE, chip(buffers=[buffer | link(8, name="l2"), buffer | l3]))
    assert (cycles_of(bound, "bandwidth of l2"), cycles_of(bound, "bandwidth of l3")) == (2 * 8448, 8448 / 2)


@pytest.mark.parametrize("cores", [1, 2])
def test_requests_in_flight_limit_the_traffic(cores):
    dma = {"outstanding": 2, "request": "16 B"}
    hardware = chip(cores, core={"dma": dma}, offchip=chip()["offchip"] | {"latency": "98 cycles"})
    scme = stream_sim.evaluate(ONE, hardware)
    assert scme.lower_bound.latency_cycles == 8448 / 16 * (98 + 2) / (2 * cores)
    assert scme.lower_bound.resource_kind == "dma"
    assert 1 <= scme.latency_gap < 1.1 * cores  # two cores fetch some data twice


@pytest.mark.parametrize(("size_bytes", "loaded_bytes"), [(10_000, 0), (1000, 2 * 2304 - 1000)])
def test_weights_may_be_preloaded_as_far_as_they_fit(size_bytes, loaded_bytes):
    constraints = constraints_of(TWO, chip(size=f"{size_bytes} B"))
    rules = tuple(replace(rule, preload="auto") for rule in constraints.rules)
    for bound in both_bounds(replace(constraints, rules=rules)):
        assert cycles_of(bound, "the off-chip port") == (2 * MAP_BYTES + loaded_bytes) / 8
        assert bound.energy_terms["offchip"] == (2 * MAP_BYTES + loaded_bytes) * 8 * 10


def test_a_tensor_between_unlike_cores_crosses_their_links():
    bus = [{"bus": [0, 1], "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}]
    bound = bound_of(TWO, chip(cores=2, links=bus), on(("a", [0]), ("b", [1])))
    assert cycles_of(bound, "links of core 1") == (2 * MAP_BYTES + 2304) * 8 / (64 + 32)


def test_idle_lanes_count_where_no_cut_avoids_them():
    model, steps = chain(("a", 12, 3), channels=3), 2 * 1 * 9 * PIXELS
    bound = bound_of(model, chip(cores=3, offchip=FAST))
    assert (bound.latency_cycles, bound.resource, bound.resource_kind) == (steps / 3, "cores 0-2", "cores")
    flattened = chip(offchip=FAST, core={"dataflows": [{"rows": "K", "cols": ["C", "FY", "FX"]}]})
    assert bound_of(model, flattened).latency_cycles == 2 * 27 / 8 * PIXELS


def test_the_mapping_limits_the_cores_and_the_parts():
    steps, hardware = 2 * 2 * 9 * PIXELS, chip(cores=4, offchip=FAST)
    mapped, unmapped = both_bounds(constraints_of(TWO, hardware, on(("*", [1, 2]))))
    assert (mapped.latency_cycles, mapped.resource, unmapped.latency_cycles) == (steps, "cores 1-2", steps / 2)
    whole = bound_of(TWO, hardware, on(("b", [0, 1, 2, 3], {"split": "none"})))
    assert (whole.latency_cycles, whole.resource) == (steps, 'the largest part of "b"')


def test_tiles_and_transfers_share_the_ports_of_a_memory():
    one_port = {"bandwidth": "8 bit/cycle"}
    bound = bound_of(ONE, chip(offchip=FAST, memory=one_port))
    assert (bound.latency_cycles, bound.resource) == (2 * 8448, "the memory ports of core 0")
    assert cycles_of(bound, "core 0") == 8448
    two_ports = {"read_bandwidth": "64 bit/cycle", "write_bandwidth": "8 bit/cycle"}
    assert bound_of(ONE, chip(offchip=FAST, memory=two_ports)).latency_cycles == 8448
    assert bound_of(ONE, chip(2, offchip=FAST, memory=one_port)).latency_cycles == 8448
    as_one = [{"memory": "sram", "cores": [0, 1]}]
    assert bound_of(ONE, chip(2, offchip=FAST, memory=one_port, shared_memories=as_one)).latency_cycles == 2 * 8448


def test_the_operands_of_the_host_cross_its_ports_side_by_side():
    offchip = {"read_bandwidth": "8 bit/cycle", "write_bandwidth": "16 bit/cycle", "energy": "1 pJ/bit"}
    host = {"throughput": "1000 op/cycle", "latency": "7 cycles"}
    scme = stream_sim.evaluate(ONE, chip(core={"runs": ["pool"]}, offchip=offchip, host=host))
    assert scme.latency == scme.lower_bound.latency_cycles == 7 + IN_BITS / 8


def test_the_host_runs_one_call_at_a_time():
    host = {"throughput": "2 op/cycle", "latency": "7 cycles", "op_energy": "3 pJ"}
    scme = stream_sim.evaluate(TWO, chip(core={"runs": ["pool"]}, host=host))
    assert (scme.lower_bound.latency_cycles, scme.lower_bound.resource) == (2 * (7 + 2304 * PIXELS), "the host")
    assert (scme.latency_gap, scme.energy_gap) == (1, 1)


def test_weights_that_do_not_fit_wait_for_the_convolutions():
    problem = classifier(32, 8, [64, 16]), chip(size="16 KiB")
    bound = bound_of(*problem)
    before = 4 * 4 * 9 * 64 * (1 + 1 / 32)  # the first convolution, and one channel of the second
    after = (31 * 64 * 64 + 64 * 16 - 16 * 1024) / 8  # the weights of the other channels and of fc1, less what fits
    assert (bound.latency_cycles, bound.resource_kind) == (before + after, "phases")
    assert bound.resource == 'core 0 up to "fc0", and then the loading of weights'
    assert stream_sim.evaluate(*problem).latency >= bound.latency_cycles


def test_energy_inside_a_core_and_static_energy():
    hardware = chip(memory={"energy": "1 pJ/bit"}, core={"accumulator": "32 bit"}, static_power="2 mW")
    bound, steps = bound_of(ONE, hardware), 2 * 2 * PIXELS
    inputs, weights = steps * 8 * 8, 16 * 16 * 8  # the weights stay in the PEs
    sums = MAP_BYTES * (32 + 32 + 8)  # each is written, read again, and written finished
    assert bound.energy_terms["core_accesses"] == inputs + weights + sums
    assert bound.energy_terms["transfer_accesses"] == 8448 * 8
    assert bound.energy_terms["static"] == pytest.approx(2 * bound.latency_cycles)


@pytest.mark.parametrize(("name", "limit"), [("resnet18", 1_478_805 + (4_800 + 1_000) // 8), ("fsrcnn", 13_996_800)])
def test_the_known_limits_of_streams_quad_core(shared, name, limit):
    folder = shared / "peers" / "stream"
    model, hardware = next(folder.rglob(f"{name}.onnx")), folder / "ga-2025" / "hardware" / "tpu_like_quad_core.yaml"
    assert bound_of(model, hardware, folder / "own_mapping.yaml").latency_cycles == limit


def test_bounds_are_stored():
    scme = stream_sim.evaluate(TWO, chip(cores=2), on(("*", [0])))
    loaded = pickle.loads(pickle.dumps(scme))
    assert (loaded.lower_bound, loaded.lower_bound_unmapped) == (scme.lower_bound, scme.lower_bound_unmapped)
    assert loaded.lower_bound != loaded.lower_bound_unmapped


def test_the_links_do_not_count_the_offchip_port_again():
    terms = stream_sim.evaluate("mobilenetv2", "quad_core").lower_bound.latency_terms
    assert [term.resource for term in terms if term.kind == "offchip"] == ["the off-chip port"]
    assert "links of cores 0-5" not in [term.resource for term in terms]  # the port reaches every core directly
