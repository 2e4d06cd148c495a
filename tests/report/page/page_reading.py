"""Reads a page as its user would, and makes the reports that several tests show."""

import csv
from functools import cache

from playwright.sync_api import expect
from visualization.picture_cases import chain, pair

import stream_sim
from stream_sim.report.analysis import analyze

TABS = ("Overview", "Schedule", "Operators", "Analysis", "What would help")


@cache
def pair_report():
    """At 1 GHz. Layer a runs on core 0 from cycle 68 to 132, and b on core 2 from 196 to 260, of 324.

    Off-chip go 256 B in, 256 B out and twice 16 B of weights, at 32 bit/cycle.
    """
    return analyze([pair()])


def report_on(hardware, names="ab"):
    return analyze([stream_sim.evaluate(chain(names), hardware)])


def open_tab(page, name):
    tab = page.get_by_role("tab", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-selected", "true")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def table(page, name):
    return page.locator(f"[data-name={name}]")


def rows(page, name):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return table(page, name).locator("tbody tr").evaluate_all(cells)


def column(page, name, index=0):
    return [row[index] for row in rows(page, name)]


def figure(page, label):
    return page.locator(".figure", has=page.get_by_text(label, exact=True)).locator(".value")


def exported(page, name):
    with page.expect_download() as download:
        press(table(page, name), "Export CSV")
    assert download.value.suggested_filename == f"{name}.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
