"""The content of `sweep.json`, and the table and the page that are made from it."""

import csv
import io
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from filelock import FileLock

from stream_sim.report.page import render_page
from stream_sim.studies.sweep.driver import Driver
from stream_sim.studies.sweep.networks import first_objective
from stream_sim.studies.sweep.points import model_version
from stream_sim.studies.sweep.ranking import effects, generation_keys, ranked
from stream_sim.studies.sweep.study import Study
from stream_sim.support.assumptions import about, topic_of, topics_of
from stream_sim.support.files import cannot_write, write_texts

FORMAT = 1
FILES = ("results.csv", "sweep.json", "sweep.html")
_COLUMNS = (
    *("status", "latency_cycles", "energy_pj", "area_mm2", "latency_gap", "energy_gap", "bottleneck"),
    *("bottleneck_resource", "latency_ms", "least_energy_pj", "peak_memory_bits", "offchip_bits", "reason", "point"),
    *("throughput", "power_mw", "slack_ms"),
)
_MOST_NOTES = 40


def document_of(study: Study, driver: Driver) -> dict[str, Any]:
    rows = sorted(driver.rows, key=lambda row: (row["design"], row["workload"]))
    objective = first_objective(study.file.search.given)
    columns = *_COLUMNS, *generation_keys(rows)
    designs = [{"hardware": study.chips[design.chip].label} | study.values_of(design) for design in study.designs]
    notes = assumptions_of(study) + _of_points(driver, len(rows))
    return {
        "format": FORMAT,
        "name": study.name,
        "model_version": model_version(),
        "workloads": study.networks.labels,
        "parameters": [parameter.path for parameter in study.parameters],
        "designs": designs,
        "objective": objective,
        "area_budget_mm2": study.file.area.budget,
        "statuses": dict(Counter(row["status"] for row in rows)),
        "rows": [
            {"design": row["design"], **designs[row["design"]], "workload": study.networks.labels[row["workload"]]}
            | {column: row.get(column) for column in columns}
            | {"latency_ms_per_inference": row["latency_ms"] / row["batch"] if "batch" in row else None}
            | {"energy_pj_per_inference": row["energy_pj"] / row["batch"] if "batch" in row else None}
            | {"offchip_bits_per_inference": row["offchip_bits"] / row["batch"] if "batch" in row else None}
            for row in rows
        ],
        "ranking": ranked(rows, len(study.networks.labels), objective),
        "effects": effects(study, rows, objective),
        "assumptions": list(map(str, notes)),
        "assumption_topics": topics_of(notes),
    }


def assumptions_of(study: Study) -> list[str]:
    rule, exponent, sample = study.area_rule, study.file.sram_energy_exponent, study.file.sample
    changed = [location for each in study.parameters for found in each.locations for location in found]
    pe = "a multiplier and an adder at 40 nm" if rule.pe_mm2 is None else f"{rule.pe_mm2 * 1e6:g} um2"
    free = "Links, memory ports and control" if rule.offchip_bit_mm2 else "Off-chip bandwidth, links, ports and control"
    notes = [
        f"Unless a core type states its area, each PE is {pe}, and each bit of memory {rule.sram_bit_mm2 * 1e6:g} um2. "
        f"{free} take none."
    ]
    for parameter in study.parameters:
        found = list(dict.fromkeys(str(location) for own in parameter.locations for location in own))
        if found and found != [parameter.path]:
            notes.append(f"{parameter.path} sets {', '.join(found)}.")
    if any(location.keys[-1] == "size" and location.keys[0] != "offchip" for location in changed):
        notes.append(
            f"An on-chip memory's energy per bit goes with its size to the power {exponent:g}, unless it is varied too."
        )
    if any("array" in location.keys for location in changed):
        notes.append("An array's memories keep their sizes and ports as it grows. Those that repeat along it are more.")
    if any(location.keys[0] == "cores" or "mesh" in location.keys for location in changed):
        notes.append("Buses, rings, meshes and buffers follow the number of cores.")
    if changed and any(chip.has_static_power for chip in study.chips):
        notes.append(
            "Static power goes with area, unless it is varied too: a core's with its own, the rest with the chip's."
        )
    if any({"dims", "input_shapes"} & set(each.options[0]) for each in study.parameters if each.options):
        notes.append("The workloads' sizes vary, so designs are ranked on unequal work.")
    if sample:
        notes.append(f"The designs are a random sample of {len(study.designs):,}, with seed {sample.seed}.")
    return notes + [about(topic_of(note), f"{chip.label}: {note}") for chip in study.chips for note in chip.notes]


def _of_points(driver: Driver, count: int) -> list[str]:
    notes = driver.notes
    common = sorted(notes, key=lambda note: (-notes[note], note))
    listed = [
        about(driver.topics.get(note), note + f" ({notes[note]:,} of {count:,} points)" * (notes[note] != count))
        for note in common
    ]
    more = f"{len(listed) - _MOST_NOTES:,} rarer ones are in the points' own result.json."
    return listed[:_MOST_NOTES] + [more] * (len(listed) > _MOST_NOTES)


def write_results(folder: Path, document: dict[str, Any]) -> None:
    texts = _table(document["rows"]), json.dumps(document, allow_nan=False), render_page(document, "sweep")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # so that all three are of one sweep
            write_texts(folder, dict(zip(FILES, texts, strict=True)), newline="")
    except OSError as error:
        raise cannot_write(folder, error) from error


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        """A spreadsheet runs text that begins like a formula."""
        return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@]", value) else value

    text = io.StringIO()
    csv.writer(text).writerows([map(cell, rows[0]), *(map(cell, row.values()) for row in rows)])
    return "\N{BYTE ORDER MARK}" * (not text.getvalue().isascii()) + text.getvalue()  # Excel needs it to read UTF-8
