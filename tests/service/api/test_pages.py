"""The home page, the report and Swagger UI, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

PUMP = Path(__file__).parents[3] / "examples/data/pump.csv"
PENGUINS = PUMP.with_name("penguins_raw.csv")
KEY = "a-key-for-the-browser-test"
PATIENCE = 120_000

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it throws, breaks its own policy, or asks another host for anything."""
    faults, contexts = [], []

    def open_page(server, path="/", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_navigation_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url),
        )
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def drop(page, name, text):
    files = page.evaluate_handle(
        """([name, text]) => {
            const held = new DataTransfer();
            held.items.add(new File([text], name));
            return held;
        }""",
        [name, text],
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_a_file_to_its_report_on_a_phone(visit, server):
    page = visit(server, viewport={"width": 340, "height": 700})
    page.set_input_files("#file", PENGUINS)
    page.get_by_label("Column to predict").select_option("Body Mass (g)")
    expect(page.locator("#file-facts")).to_have_text("344 rows, 17 columns")
    assert fits_the_screen(page)
    page.get_by_role("button", name="Fit").click()

    page.wait_for_url("**/models/penguins_raw:1/report")
    expect(page.locator(".lead")).to_contain_text("Body Mass (g)")
    assert fits_the_screen(page)
    page.locator("a.brand").click()
    expect(page.get_by_role("link", name="penguins_raw")).to_be_visible()


def test_a_refusal_is_shown_as_text_and_can_be_mended(visit, server):
    target = "<img src=x onerror=alert(1)>"
    page = visit(server)
    drop(
        page, "Odd one.csv", f"{target},colour\n" + "".join(f"{row},{'rgb'[row % 3]}\n" for row in range(30))
    )
    expect(page.get_by_label("Column to predict")).to_have_value(target)
    page.get_by_label("Column to predict").select_option("colour")
    page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("alert")).to_contain_text("colour")
    assert page.locator("img").count() == 0

    page.get_by_label("Column to predict").select_option(target)
    page.get_by_role("button", name="Fit").click()
    page.wait_for_url("**/models/odd_one:1/report")
    expect(page.locator(".lead")).to_contain_text(target)
    assert page.locator("img").count() == 0


def test_a_waiting_fit_can_be_cancelled(visit, start_server):
    server = start_server("--no-worker")
    page = visit(server)
    page.set_input_files("#file", PUMP)
    page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("status")).to_have_text("queued")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    assert server.http.get("/jobs").json()["jobs"][0]["status"] == "cancelled"


def test_with_a_key_both_pages_work(visit, start_server):
    server = start_server(api_key=KEY)
    page = visit(server, http_credentials={"username": "", "password": KEY})
    page.set_input_files("#file", PUMP)
    page.get_by_role("button", name="Fit").click()
    page.wait_for_url("**/models/pump:1/report")
    with page.expect_download() as download:
        page.get_by_role("link", name="Rows as CSV").click()
    assert download.value.path().read_text().startswith("flow,power_kw,prediction")
    for path in ("/", "/models/pump/report"):
        assert server.http.get(path).status_code == 401


def test_swagger_uploads_a_file(visit, server):
    page = visit(server, "/docs")
    route = page.locator(".opblock-post", has=page.locator('[data-path="/fit"]'))
    route.locator(".opblock-summary-control").click()
    route.locator(".body-param-content-type select").select_option("multipart/form-data")
    route.locator("input[type=file]").first.set_input_files(PUMP)
    route.locator('[data-param-name="target"] input').fill("power_kw")
    with page.expect_response(re.compile(r"/fit\b"), timeout=PATIENCE) as reply:
        route.get_by_role("button", name="Execute").click()
    assert reply.value.json()["status"] == "succeeded"
