import pytest
from five_runs import RUNS, run_named

from stream_sim.report.page import render_page


@pytest.fixture(params=RUNS)
def run(request):
    """Each of the five in turn. `show(run.report)` opens its page."""
    return run_named(request.param)


@pytest.fixture(scope="module")
def page(browser):
    """One for a module, since opening it takes longer than most tests."""
    return browser.new_page(viewport={"width": 1366, "height": 900}, offline=True)


@pytest.fixture
def show(page, tmp_path):
    """Opens a report's page at a tab. Afterwards, it must have logged no error and asked for no other file."""
    path, errors, requests = tmp_path / "report.html", [], []
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def show(report, tab="overview", kind="report", **options):
        path.write_text(render_page(report, kind, **options), encoding="utf-8")
        page.goto(f"{path.as_uri()}#{tab}")
        return page

    yield show
    page.evaluate("new Promise(requestAnimationFrame)")  # the timeline draws a frame late
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert errors == []
    assert set(requests) == {path.as_uri()}
