"""The hardware, as the report draws it."""

from stream_sim.evaluation.accounting.layers import is_matrix
from stream_sim.evaluation.accounting.offchip import channels_of, is_offchip_port
from stream_sim.evaluation.accounting.roofline import peak_macs_per_cycle
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.formats.hardware.writer import hardware_entries
from stream_sim.report.records.chip import Chip, ChipNode


def chip_of(scme: StreamCostModelEvaluation) -> Chip:
    chip, channels = scme.accelerator, channels_of(scme.accelerator)
    return {
        "file": hardware_entries(chip),
        "cores": [{"type": core.name, "pes": core.pe_count, "is_matrix": is_matrix(core)} for core in chip.cores],
        "nodes": [
            *(ChipNode(name=f"Core {index}", kind="core") for index in range(len(chip.cores))),
            *(ChipNode(name=x.name, kind="endpoint" if x.is_endpoint else "offchip") for x in chip.offchip),
            *(ChipNode(name=buffer.name, kind="buffer") for buffer in chip.buffers),
            *(ChipNode(name=name, kind="router") for name in chip.routers),
        ],
        "links": [
            {
                "name": link.name,
                "kind": link.kind,
                "direction": link.direction,
                "bits_per_cycle": link.bits_per_cycle,
                "nodes": list(link.cores),
                "memory": None if link.memory is None else chip.node_of(link.memory),
                "is_offchip": is_offchip_port(link, chip),
                "is_interface": link.is_interface,
            }
            for link in chip.links
        ],
        "memories": [
            {"name": x["name"], "cores": x["cores"], "capacity_bits": x["capacity_bits"], "is_buffer": "buffer" in x}
            for x in scme.schedule.header["memories"]
        ],
        "offchip_channels": [{"name": each.name, "bits_per_cycle": each.bits_per_cycle} for each in channels],
        "offchip_bits_per_cycle": sum(channel.bits_per_cycle for channel in channels),
        "peak_macs_per_cycle": peak_macs_per_cycle(chip, scme.workload),
    }
