import gc
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
QUICK_CASES, MANY_SEEDS = 3, 20
ALL_CASES = bool(os.environ.get("STREAM_SIM_ALL_CASES"))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _sampled(items):
    """Every n-th case of a test that is marked so, and every third of one that has many seeds."""
    sizes, numbers = Counter(item.nodeid.partition("[")[0] for item in items), Counter()
    for item in items:
        test, marker = item.nodeid.partition("[")[0], item.get_closest_marker("sampled")
        has_seeds = sizes[test] >= MANY_SEEDS and "seed" in item.callspec.params
        if numbers[test] % (marker.args[0] if marker else 3 if has_seeds else 1) == 0:
            yield item
        numbers[test] += 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick suite has the first cases of each test that is not slow and needs nothing from outside."""
    if not ALL_CASES:
        items[:] = _sampled(items)
    cases = Counter()
    for item in items:
        cases[test := item.nodeid.partition("[")[0]] += 1
        needs_more = not {"shared", "browser"}.isdisjoint(item.fixturenames)
        if cases[test] <= QUICK_CASES and not needs_more and not item.get_closest_marker("slow"):
            item.add_marker("quick")


def pytest_collection_finish():
    """Python looks for old cycles more rarely the more objects there are, and dead simulators would pile up to GBs."""
    gc.collect()
    gc.freeze()
    gc.collect()


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material beside the checkout. CI must have it."""
    if not SHARED.is_dir():
        if os.environ.get("STREAM_SIM_FULL_TESTS"):
            pytest.fail("../shared is missing")
        pytest.skip("needs the reference material in ../shared")
    return SHARED


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        if os.environ.get("STREAM_SIM_FULL_TESTS"):
            pytest.fail("chromium is not on PATH")
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright  # only the tests that ask for a browser need it

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
