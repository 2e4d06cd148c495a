from page_reading import column, figure
from toys import chip

import stream_sim

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_a_calibration_s_page_puts_the_worst_row_first_and_keeps_names_as_text(show):
    rows = [
        {"name": name, "transfers": [{"source": "offchip", "target": 0, "bits": bits}], "cycles": bits / rate}
        for name, bits, rate in (("a", 640, 32), ("b", 6400, 32), (MARKUP, 1280, 16), ("c", 64_000, 32))
    ]
    result = stream_sim.calibrate(rows, chip(name=MARKUP), ["offchip.bandwidth"], folds=4, jobs=1)
    page = show(result.as_dict(), kind="calibration")
    assert figure(page, "Before").inner_text() == "56.3%"  # three rows at a half, and one at a quarter
    assert column(page, "rows")[0] == MARKUP
    assert column(page, "values", 1) == ["64 bit/cycle"]
    assert page.locator("svg circle").count() == 2 * len(rows)
    page.locator("svg circle").nth(2).hover()
    assert MARKUP in page.locator("#tooltip").inner_text()
    assert page.locator("img").count() == 0


def test_a_calibration_s_page_names_trades_and_puts_what_is_not_fitted_last(show):
    load = {"source": "offchip", "target": 0}
    rows = [{"transfers": [load | {"bits": 4000 * n}], "cycles": 1000 + 100 * n + 40 * (n % 2)} for n in range(10, 16)]
    workload = {"input": [16, 16], "layers": [{"op": "matmul", "columns": 16}]}
    rows.append(
        {"name": "far", "workload": workload, "energy": f"{3 * stream_sim.evaluate(workload, chip()).energy} pJ"}
    )
    result = stream_sim.calibrate(rows, chip(), ["offchip.bandwidth", "offchip.latency"], folds=2, jobs=1)
    page = show(result.as_dict(), kind="calibration")
    assert column(page, "values", 5)[0].startswith("No. It trades against offchip.latency.")
    assert column(page, "rows")[-1] == "far"
