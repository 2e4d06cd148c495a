import gc
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
QUICK_CASES = 3

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick suite has the first cases of each test that is not slow and needs nothing from outside."""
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
