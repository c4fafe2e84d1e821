import pytest
from playwright.sync_api import expect

from stream_app.dashboard.watching import watch_kafka
from tests.support.browser import chromium
from tests.support.field import Client, Field


@pytest.fixture
def field(connection):
    return Field(connection)


@pytest.fixture
def hub(connection, field, tmp_path):
    """A running page, with its data in `tmp_path / "data"`."""
    with watch_kafka(connection, tmp_path / "data") as running:
        yield running


@pytest.fixture
def client(hub):
    return Client(hub.address)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    yield from open_tab(browser)


@pytest.fixture
def phone(browser):
    yield from open_tab(
        browser, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True
    )


def open_tab(browser, **device):
    """A tab in London. A script's error or a breach of the content policy fails the test."""
    expect.set_options(timeout=60_000)
    with browser.new_context(locale="en-GB", timezone_id="Europe/London", **device) as context:
        context.set_default_timeout(60_000)
        tab, faults = context.new_page(), []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: is_fault(line) and faults.append(line.text))
        yield tab
    assert faults == []


def is_fault(line):
    """Errors in a polled step are logged as warnings. A request that is refused is no fault."""
    is_refusal = any(text in line.text for text in ("Failed to load resource", "Failed to fetch"))
    return line.type in ("error", "warning") and not is_refusal
