import random

import pytest

from stream_sim.report.measurements import read_measurements
from stream_sim.studies.calibrate.spreadsheet import rows_of_csv
from stream_sim.support.errors import InputError


def times(tmp_path, cells, separator=";"):
    rows = [f'layer{n}{separator}"{cell}"' for n, cell in enumerate(cells)]
    (path := tmp_path / "times.csv").write_text("\n".join([f"layer{separator}time_us", *rows]), encoding="utf-8")
    return list(read_measurements(path, 1e9).times_us.values())


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1.234", "1234.567"], [1.234, 1234.567]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1.234", "2.500,5"], [1234, 2500.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1 234,5", "1'234"], [1234.5, 1234]),
    ],
)
def test_other_rows_settle_the_decimal_mark(tmp_path, cells, expected, separator):
    assert times(tmp_path, cells, separator) == expected


@pytest.mark.parametrize("cells", [["1,234", "56"], ["1.234", "5.678"], ["1,234", "1,5", "2.5"], ["1,234", "5678.5"]])
def test_refuses_what_they_leave_open(tmp_path, cells):
    with pytest.raises(InputError, match=r"times\.csv:2: .* a decimal mark or a thousands mark"):
        times(tmp_path, cells)


@pytest.mark.parametrize("total", ["Total,,,12", ",Grand total,,12"])
def test_a_total_is_no_measurement_to_calibrate_on(tmp_path, total):
    rows = ["name,workload,expert_skew,cycles", "total,a.onnx,1,5", "b,b.onnx,,7", total]
    (path := tmp_path / "runs.csv").write_text("\n".join(rows), encoding="utf-8")
    assert [row.data["workload"] for row in rows_of_csv(path, "runs.csv")] == ["a.onnx", "b.onnx"]


def test_a_column_in_one_style_is_never_misread(tmp_path):
    refused = 0
    for seed in range(300):
        rng = random.Random(seed)
        decimal, thousands = rng.choice([(".", ","), (".", ""), (",", "."), (",", ""), (",", " "), (".", "'")])
        values = [round(10 ** rng.uniform(-1, 7), rng.randrange(5)) for _ in range(rng.randint(1, 4))]
        marks = str.maketrans({",": thousands, ".": decimal})
        try:
            assert times(tmp_path, [f"{x:,}".removesuffix(".0").translate(marks) for x in values]) == values, seed
        except InputError:
            refused += 1
    assert refused < 30
