"""Costs by arithmetic. The layer takes 16 channels of 16 x 16 to 16 more, on 8 x 8 PEs over K and C."""

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.cli import main

ONE = chain(("a", 16, 1))
SRAM = {"name": "sram", "size": "1 MiB", "holds": ["inputs", "weights", "outputs"], "energy": "1 pJ/bit"}
SPATIAL = {"rows": {"K": 8}, "cols": {"C": 8}}


def with_register(size="1 B", sram=None, **keys):
    register = {"name": "reg", "size": size, "holds": ["weights"], "shared_by": [], "energy": "0 pJ/bit"}
    return chip(core={"memories": [register, SRAM | (sram or {})]} | keys)


def test_a_single_buffer_stalls_the_array_and_a_second_hides_that():
    # The weights have a port of their own, which brings a tile of 64 in 32 cycles.
    ports = {"ports": [{"bandwidth": "16 bit/cycle", "carries": {"weights": ["to_array"]}}]}
    nest = {"spatial": SPATIAL, "temporal": [{"OX": 16}, {"OY": 16}, {"C": 2}, {"K": 2}]}
    single, double = (stream_sim.cost_layer(ONE, with_register(size, ports), "a", nest=nest) for size in ("1 B", "2 B"))
    assert (single.cycles, single.nest["double_buffered"]) == (1024 + 4 * 31, {})
    assert (double.cycles, double.nest["double_buffered"]) == (1024 + 31, {"weights": ["reg"]})
    assert single.accesses["sram", "weights", "to_array"] == (256, 2048, 2048.0)
    assert "waits 124 cycles" in single.reasons[0]


def test_the_goal_decides_between_time_and_energy():
    # Weights that stay save reads, but send wide sums through a narrow port at every step.
    hardware = with_register()
    sums = {"name": "sums", "size": "4 B", "holds": ["outputs"], "shared_by": ["cols"], "energy": "0 pJ/bit"}
    weights = SRAM | {"name": "weights", "holds": ["weights"], "energy": "10 pJ/bit"}
    maps = SRAM | {"holds": ["inputs", "outputs"], "write_bandwidth": "64 bit/cycle", "read_bandwidth": "1 kB/cycle"}
    hardware["core_types"]["matrix"]["memories"][1:] = [sums, weights, maps]
    fast, frugal = (
        stream_sim.evaluate(ONE, hardware, on(("a", [0])), objectives=goal).schedule.tiles[0]
        for goal in ("latency", "energy")
    )
    assert fast["end"] - fast["start"] == 1024
    assert frugal["end"] - frugal["start"] == 512 * 4 + 512
    assert frugal["energy_pj"] == 65536 * 0.5 + 256 * 80 + 1024 * 64 + 4096 * (32 + 32 + 8) < fast["energy_pj"]


def test_sums_that_wait_in_the_outermost_memory_take_room_there():
    def run(size, **rule):
        scme = stream_sim.evaluate(ONE, with_register(sram={"size": size}), on(("a", [0], rule)))
        schedule = scme.schedule.as_dict()
        assert check_schedule(schedule) == []
        return schedule, scme.peak_memory_bits // 8

    # Each weight is read once only if the sums of 8 channels wait for the second half of C.
    operand_bytes, sum_bytes = 4096 + 256 + 4096, 8 * 256 * 4
    schedule, peak = run("1 MiB")
    assert (schedule["tiles"][0]["scratch_bits"], peak) == (8 * sum_bytes, operand_bytes + sum_bytes)
    schedule["tiles"][0]["scratch_bits"] *= 200
    assert {violation.rule for violation in check_schedule(schedule)} == {"capacity", "peak"}
    assert run(f"{operand_bytes + sum_bytes // 2} B")[1] == operand_bytes + sum_bytes // 2
    assert run(f"{operand_bytes} B")[1] == run("1 MiB", minimize="memory")[1] == operand_bytes


def test_a_tile_is_cut_until_each_instance_of_an_outermost_memory_holds_its_share():
    # With OX on the columns, each of their 8 memories needs the same 2 x 16 weights of its row.
    def tiles(size):
        weights = {"name": "own", "size": size, "holds": ["weights"], "shared_by": [], "energy": "0 pJ/bit"}
        core = {
            "dataflows": [{"rows": "K", "cols": "OX"}],
            "memories": [weights, SRAM | {"holds": ["inputs", "outputs"]}],
        }
        scme = stream_sim.evaluate(ONE, chip(core=core), on(("a", [0])))
        return [tile["ranges"] for tile in scme.schedule.as_dict()["tiles"]]

    assert tiles("32 B") == [{}]
    assert tiles("16 B") == [{"K": [0, 8]}, {"K": [8, 16]}]


# One of a softmax's five operations is an exponential, of 8 cycles. Each of its 256 rows has a division, of 9.
@pytest.mark.parametrize(("op", "per_point", "per_row"), [("Relu", 1, 0), ("Softmax", 4 + 8, 9)])
def test_layers_without_filters_count_their_operations(op, per_point, per_row):
    ops = 4096 * per_point + 256 * per_row
    cost = stream_sim.cost_layer(chain(("a", op)), chip(), "a")
    assert (cost.steps, cost.cycles, cost.energy_pj) == (512, ops / 8, ops * 0.5)
    finishing = [f"The work on each row and result takes {256 * 9 // 8} cycles (4%)."] if per_row else []
    assert cost.reasons == ["cols unrolls nothing in this tile, so 7 of its 8 lanes are idle.", *finishing]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nest": {"spatial": SPATIAL, "temporal": [{"OX": 16}]}}, r"temporal: the tile has K = 16.* 2 trips"),
        ({"nest": {"spatial": {"rows": {"K": 16}}}}, r"spatial.rows: this takes 16 lanes"),
        ({"nest": {"spatial": {"row": {"K": 8}}}}, r'Did you mean "rows"'),
        ({"nest": {"spatial": {"rows": {"K*C": 8}}}}, r"flattens loops of the reduction with others"),
        (
            {"nest": {"temporal": [{"C": 16, "K": 16, "OY*OX": 256}], "levels": {"weights": {"reg": 1}}}},
            "128 bits in reg",
        ),
        (
            {"nest": {"temporal": [{"C": 16, "K": 16, "OY*OX": 256}], "levels": {"inputs": {"reg": 1}}}},
            "no inner memory",
        ),
        ({"nest": {}, "minimize": "energy"}, "nothing to minimise"),
        ({"core": 1}, "may not run on core 1"),
    ],
)
def test_a_faulty_request_is_named(options, message):
    with pytest.raises(stream_sim.InputError, match=message):
        stream_sim.cost_layer(ONE, with_register(), "a", **options)


def test_the_command_prints_a_nest_that_it_reads_back(capsys, tmp_path):
    def output(*more):
        with pytest.raises(SystemExit) as ended:
            main(["loops", "resnet18", "--hardware", "quad_core", "--layer", "conv1", "--core", "0", *more])
        assert ended.value.code == 0
        return capsys.readouterr().out

    printed = output()
    assert "cols unrolls C = 3, on 3 of its 32 lanes (9%)." in printed
    assert f"{2 * 112 * 112 * 49:,} steps" in printed
    (tmp_path / "nest.yaml").write_text(printed.split("--nest:\n")[1], encoding="utf-8")
    again, first = output("--nest", str(tmp_path / "nest.yaml")).split("\n\n"), printed.split("\n\n")
    del again[-2], first[-2]  # the assumptions, which say whose nest it is
    assert again == first
