import copy
import re

import pytest
from peer_files import DRAM, OLDER_SRAM, SRAM, core, older_core, system

from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.support.errors import InputError

BOTH_WAYS = [{"fh": "rw_port_1", "tl": "rw_port_1"}] * 2 + [dict.fromkeys(("fh", "tl", "fl", "th"), "rw_port_1")]


def test_the_older_syntax_gives_the_same_chip():
    assert read_hardware(older_core()).cores == read_hardware(core()).cores
    older = system() | {"cores": dict(enumerate([older_core()] * 3)) | {3: system()["cores"][3]}}
    assert read_hardware(older).cores == read_hardware(system()).cores


def test_a_port_for_both_ways_has_the_width_of_reads_and_writes_pay_by_their_own():
    older = OLDER_SRAM | {"ports": BOTH_WAYS, "r_port": 0, "w_port": 0, "rw_port": 1}
    accelerator = read_hardware(core({"sram": older, "dram": older | {"size": 10**10}}))
    (sram,), (dram,) = accelerator.cores[0].memories, accelerator.offchip
    assert [(port.bits_per_cycle, port.access_bits) for port in sram.ports] == [(128, 32)]
    assert [sram.pj_per_bit("outputs", flow) for flow in ("drain", "from_array")] == [32 / 128, 48 / 64]
    assert (dram.read_pj_per_bit, dram.write_pj_per_bit, accelerator.links[0].bits_per_cycle) == (0.25, 0.75, 128)
    assert "follows w_bw, in: sram, dram." in " ".join(accelerator.assumptions)


def test_nulls_and_forced_double_buffering():
    memories = {"sram": SRAM | {"area": None, "force_double_buffering": True}, "dram": DRAM}
    file = core(memories, {"imc_type": None}, dataflows={"D1": None}, operator_types=None)
    accelerator = read_hardware(file)
    assert accelerator.cores == read_hardware(core()).cores
    assert re.search(r"not modelled: .*force_double_buffering", " ".join(accelerator.assumptions))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ports": BOTH_WAYS[:2]}, 'one entry for each of "operands"'),
        ({"ports": BOTH_WAYS}, 'names rw_port_1, but "rw_port" is 0'),
        ({"ports": [{"fh": "r_port_1"}] * 3}, 'r_port_1 cannot carry "fh" of I1'),
        ({"ports": [{"fh": "left"}] * 3}, "ports[0].fh: expected a port such as"),
        ({"min_w_granularity": 128}, "more than its width of 64"),
        ({"w_bw": None}, '"w_bw" is missing'),
    ],
)
def test_refuses(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_hardware(core({"sram": copy.deepcopy(OLDER_SRAM) | keys}))
