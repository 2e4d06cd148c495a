"""The chips that a sweep file makes, and what it refuses."""

import pytest
from sweep_cases import small_sweep
from toys import chip

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.model.hardware.area import AreaRule
from stream_sim.studies.sweep.study import Study

PE_MM2 = (6350 * 8 * 8 / 32**2 + 278) / 1e6
MIB_MM2 = 2**23 * 0.42e-6


def made(hardware, vary, **keys):
    """Each design's chip and area."""
    study = Study({"workloads": "fsrcnn", "hardware": hardware, "vary": vary} | keys)
    return [study.chips[design.chip].changed(study.changes_of(design)) for design in study.designs]


def values(**keys):
    study = Study({"workloads": "fsrcnn", "hardware": chip()} | keys)
    return [tuple(study.values_of(design).values()) for design in study.designs]


def link(**kind):
    return [kind | {"bandwidth": "32 bit/cycle"}]


def test_area_is_that_of_pes_and_memory_bits():
    (small, small_mm2), (large, large_mm2) = made(chip(2), {"array.rows": [8, 32]})
    assert (small.cores[1].pe_count, large.cores[1].pe_count) == (64, 256)
    assert small_mm2 == pytest.approx(2 * (64 * PE_MM2 + MIB_MM2))
    assert large_mm2 == pytest.approx(2 * (256 * PE_MM2 + MIB_MM2))
    shared = read_hardware(chip(2, shared_memories=[{"memory": "sram", "cores": [0, 1]}]))
    assert AreaRule().of_chip(shared) == pytest.approx(2 * 64 * PE_MM2 + MIB_MM2)
    rule = {"pe": "1000 um2", "sram_bit": "1 um2", "offchip_bit": "0.01 mm2"}
    assert made(chip(), {}, area=rule)[0][1] == pytest.approx(0.064 + 2**23 / 1e6 + 0.64)


def test_a_stated_area_grows_as_the_rule_says():
    areas = [mm2 for _, mm2 in made(chip(core={"area": "2 mm2"}), {"sram.size": ["1 MiB", "2 MiB"]})]
    assert areas == pytest.approx([2, 2 * (64 * PE_MM2 + 2 * MIB_MM2) / (64 * PE_MM2 + MIB_MM2)])


@pytest.mark.parametrize(
    ("vary", "keys", "energy"),
    [({}, {}, 0.4), ({}, {"sram_energy_exponent": 1}, 0.8), ({"sram.energy": ["0.3 pJ/bit"]}, {}, 0.3)],
)
def test_a_memorys_energy_follows_its_size_unless_it_is_varied(vary, keys, energy):
    ((changed, _),) = made(chip(memory={"energy": "0.2 pJ/bit"}), {"sram.size": ["4 MiB"]} | vary, **keys)
    assert changed.cores == read_hardware(chip(size="4 MiB", memory={"energy": f"{energy} pJ/bit"})).cores


@pytest.mark.parametrize(
    ("base", "vary", "expected"),
    [
        (chip(2, links=link(bus=[0, 1])), {"cores.matrix.count": [4]}, chip(4, links=link(bus=[0, 1, 2, 3]))),
        (chip(4, links=link(ring=[0, 1, 2, 3])), {"cores.matrix.count": [3]}, chip(3, links=link(ring=[0, 1, 2]))),
        (chip(2, links=link(between=[0, 1])), {"cores.matrix.count": [1]}, chip(1)),
        (
            chip(4, links=link(mesh={"rows": 2, "cols": 2})),
            {"mesh.cols": [3]},
            chip(6, links=link(mesh=[[0, 1, 2], [3, 4, 5]])),
        ),
        (
            chip(4, links=link(mesh={"rows": 2, "cols": 2})),
            {"cores[0].count": [9]},
            chip(9, links=link(mesh={"rows": 3, "cols": 3})),
        ),
    ],
)
def test_links_follow_the_number_of_cores(base, vary, expected):
    ((changed, _),), written = made(base, vary), read_hardware(expected)
    assert (changed.cores, changed.links) == (written.cores, written.links)


def test_a_meshs_ports_stay_at_its_corners():
    def mesh(side):
        corners = [[0], [side - 1], [side * (side - 1)], [side * side - 1]]
        offchip = {"bandwidth": "64 bit/cycle", "energy": "10 pJ/bit", "cores": corners}
        return chip(side * side, links=link(mesh={"rows": side, "cols": side}), offchip=offchip)

    ((changed, _),) = made(mesh(3), {}, together={"mesh.rows": [5], "mesh.cols": [5]})
    assert changed.links == read_hardware(mesh(5)).links


def test_a_glob_sets_every_match_and_anchors_do_not_leak():
    ((every, _),) = made("quad_core", {"core_types.*.array.rows": [8]})
    assert [core.pe_count for core in every.cores] == [8 * 32, 8 * 16, 8 * 32, 8 * 32, 64, 64]
    ((one, _),) = made("quad_core", {"windows.memories.sram_1MB_W.size": ["2 MiB"]})
    assert [core.memories[3].size_bits for core in one.cores[:4]] == [2**23, 2**24, 2**23, 2**23]


def test_a_peers_chip_can_vary(shared):
    file = shared / "peers/stream/ga-2025/hardware/tpu_like_quad_core.yaml"
    ((changed, _),) = made(str(file), {"clock": ["2 GHz"]})
    assert changed.clock_hz == 2e9
    assert [core.pe_count for core in changed.cores] == [core.pe_count for core in read_hardware(file).cores]


def test_grids_values_that_move_together_and_samples():
    together = {"array.rows": [4, 16], "array.cols": [16, 4]}
    assert values(vary={"batch": [1, 2]}, together=together) == [
        (batch, *sides) for batch in "12" for sides in (("4", "16"), ("16", "4"))
    ]
    vary = {"array.rows": list(range(1, 41)), "array.cols": list(range(1, 41))}
    few, more, other = (values(vary=vary, sample={"count": n, "seed": seed}) for n, seed in ((5, 1), (9, 1), (5, 2)))
    assert (len(set(few)), len(set(more))) == (5, 9)
    assert set(few) < set(more)
    assert few != other


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"vary": {"offchip.bandwith": ["8 bit/cycle"]}}, r"sweep.yaml:\d+: .*The nearest are: offchip.bandwidth, "),
        ({"vary": {"srm.size": ["1 MiB"]}}, r"The nearest are: core_types.matrix.memories.sram.size, "),
        ({"vary": {"weight_bit": [4]}}, r"The nearest are: weight_bits, "),
        ({"vary": {"sram.size": ["1 MiB", 1024]}}, r"has no unit"),
        ({"vary": {"weight_bits": [4, 4]}}, r"listed twice"),
        ({"vary": {"seed": [1, 2]}}, r"sets this too"),
        ({"vary": {"dims.n": [1, 2]}}, r'no workload has "n"'),
        ({"together": {"array.rows": [4, 8], "array.cols": [4]}}, r"as many"),
        ({"workloads": ["wide.onnx", "gone.onnx"]}, r"gone.onnx: no such file"),
        ({"vary": {f"array.{side}": list(range(1, 301)) for side in ("rows", "cols")}}, r"180,000 points"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(keys, message, tmp_path):
    with pytest.raises(stream_sim.InputError, match=message):
        stream_sim.sweep(small_sweep(tmp_path, **keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()
