"""The home page, the report and Swagger UI, in Chromium."""

import csv
import io
import os
import re
import socket
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import xlsxwriter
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


def overprinted(page):
    """The labels of charts that touch another."""
    return page.evaluate(
        """[...document.querySelectorAll("figure")].flatMap((figure) => {
            const labels = [...figure.querySelectorAll("span, .x-title")];
            const boxes = labels.map((label) => label.getBoundingClientRect());
            const reaches = (a, b) => a.left < b.right - 1 && a.top < b.bottom - 1;
            const touches = (a) => boxes.some((b) => a !== b && reaches(a, b) && reaches(b, a));
            return labels.filter((_, place) => touches(boxes[place])).map((label) => label.textContent);
        })"""
    )


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_text())))


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def line(target="y", rows=30):
    return f"x,{target}\n" + "".join(f"{row},{2 * row + row % 3 / 10}\n" for row in range(rows))


def plant(hours, outage):
    """A log of 12 machines in the millions, with semicolons and decimal commas. M12 stops for those hours."""
    random, lines = np.random.default_rng(hours.start), ["time;machine;note;load;output"]
    for hour in hours:
        for machine in range(1, 13):
            load = random.uniform(20, 80)
            output = (hour not in outage or machine < 12) * (1e6 + 2e4 * load + random.normal(0, 1e4))
            when = datetime(2023, 12, 30, 12) + timedelta(hours=hour)
            lines.append(f"{when};M{machine:02};=1+{hour}<i>;{load:.2f};{output:.1f}".replace(".", ","))
    return "\n".join(lines)


def test_with_a_key_a_log_goes_from_its_file_to_its_report_and_to_new_rows(
    visit, start_server, postgresql_url
):
    server = start_server(database_url=postgresql_url, api_key=KEY)
    for path in ("/", "/models/plant/report", "/models/plant/check", "/models/plant/history"):
        assert server.http.get(path).status_code == 401
    server.http.headers["Authorization"] = f"Bearer {KEY}"
    key = {"username": "", "password": KEY}
    page = visit(server, "/?utm_source=mail", viewport={"width": 390, "height": 800}, http_credentials=key)
    drop(page, "Plant.csv", plant(range(50), outage=range(20, 28)))
    expect(page.locator("#preview tbody td").first).to_have_text("30 Dec 2023 12:00")
    expect(page.locator("#preview tbody td").nth(3)).to_have_text(re.compile(r"^\d\d\.\d\d?$"))
    page.get_by_label("Use of note").select_option("Left out")
    press(page, "Fit")

    page.wait_for_url("**/models/plant:1/report")
    expect(page.locator(".lead")).to_have_text(re.compile("^On later rows, .* a linear model"))
    assert page.locator("h2").all_inner_texts()[:2] == ["Actual and expected over time", "Events"]
    panels = page.locator("#over-time figure")
    assert (panels.count(), panels.first.locator("h3").inner_text()) == (12, "M12")
    assert panels.first.locator("path.event").count() == 1
    assert panels.first.locator("path.flagged").count() > 0
    assert re.search(r"Dec 2023.*Jan 2024", " ".join(panels.first.locator(".x").all_inner_texts()))
    [event] = server.http.get("/models/plant/events").json()["events"]
    listed = f"31 Dec 2023 08:00 to 15:00 M12 Stuck 8 8 −{-event['excess']:,.0f}"
    expect(page.locator("#events tbody tr")).to_have_text(listed)
    expect(page.locator("#worst tbody tr").first).to_have_text(
        re.compile(r"2023-12-31 .*M12\s*=1\+2\d<i>\s+0\s.* to [\d,]+\s+Stuck", re.DOTALL)
    )
    expect(page.locator("main")).to_contain_text("were set aside together")
    assert (overprinted(page), fits_the_screen(page)) == ([], True)
    flagged = downloaded(page, "Download the flagged rows")
    assert [row["note"][:5] for row in flagged if row["reason"] == "stuck"] == 8 * ["'=1+2"]
    assert all(20 <= float(row["load"]) <= 80 for row in downloaded(page, "Rows as CSV"))

    page.get_by_role("link", name="Check new rows").click()
    drop(page, "wrong.csv", line())
    expect(page.get_by_role("alert")).to_contain_text("not among the columns")
    drop(page, "later.csv", plant(range(50, 70), outage=range(60, 66)))
    expect(page.locator("#events tbody tr").first).to_contain_text("2 Jan 2024 00:00 to 05:00 M12 Stuck 6")
    expect(page.locator("#worst tbody tr").first).to_contain_text("<i>")
    assert (overprinted(page), fits_the_screen(page)) == ([], True)
    flagged = downloaded(page, "Download the flagged rows")
    assert [row["note"][:5] for row in flagged if row["reason"] == "stuck"] == 6 * ["'=1+6"]


def test_a_sheet_a_type_and_a_shape_are_chosen_before_the_fit(visit, server, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "Ångström assay.xlsx") as book:
        sheets = {
            "Blanks": [["a", "b"], *([row, row % 4] for row in range(20))],
            "<b>Standards": [
                ["day", "plate", "dose", "signal"],
                *([row // 4, row % 2, row, row / (row + 5) + row % 3 / 100] for row in range(24)),
            ],
        }
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    page = visit(server)
    page.set_input_files("#file", book.filename)
    expect(page.locator("#sheet-list option")).to_have_text(list(sheets))
    expect(page.locator("#warnings")).to_contain_text("Read the sheet 'Blanks', and not '<b>Standards'")
    page.get_by_label("Sheet to read").select_option("<b>Standards")
    expect(page.get_by_label("Column to predict")).to_have_value("signal")
    page.get_by_label("Use of plate").select_option("Category")
    page.get_by_label("Use of day").select_option("Left out")
    page.get_by_text("Time, groups and shape").click()
    page.get_by_label("Time column").select_option("day")
    expect(page.locator("#preview")).to_have_attribute("aria-busy", "false")
    page.get_by_label("As dose grows").select_option("Only rises")
    page.get_by_label("Lowest prediction").fill("0")
    with page.expect_request(re.compile(r"/fit\?")) as sent:
        press(page, "Fit")
    assert parse_qs(urlsplit(sent.value.url).query) == {
        "sheet": ["<b>Standards"],
        "target": ["signal"],
        "time": ["day"],
        "ignore": ["day"],
        "types": ['{"plate":"category"}'],
        "name": ["angstrom_assay"],
        "method": ["auto"],
        "monotone": ['{"dose":"up"}'],
        "bounds": ["[0,null]"],
    }
    page.wait_for_url("**/models/angstrom_assay:1/report")
    expect(page.get_by_role("row", name="plate Used as a category of 2 levels")).to_be_visible()


def test_a_taken_name_is_not_suggested_and_replacing_is_announced(visit, server, fit):
    fit(content=line("cost"), name="taken", target="cost", method="svr")
    page = visit(server)
    name = page.get_by_label("Model name")
    drop(page, "温度.csv", line("kelvin"))
    expect(name).to_have_value("kelvin")
    drop(page, "Замеры 7.csv", line("цена"))
    expect(name).to_have_value("fit_7")
    drop(page, "taken.csv", line())
    expect(name).to_have_value("taken_2")
    name.fill("taken")
    expect(page.locator("#taken")).to_contain_text(
        "replace the live version of taken: version 1, which predicts cost"
    )
    page.get_by_label("Make the new version live").uncheck()
    press(page, "Fit")
    page.wait_for_url("**/models/taken:2/report")

    names = [each["name"] for each in server.http.get("/models?limit=1000").json()["models"]]
    page.goto(f"{server.url}/?offset={names.index('taken')}")
    listed = page.locator("#models tbody tr").first
    expect(listed).to_have_text(re.compile(r"taken\s+cost\s.*\d\s\w{3}\s20\d\d", re.DOTALL))
    listed.get_by_role("link", name="2 versions").click()
    expect(page.locator("tbody th")).to_have_text(["Version 2", "Version 1 live"])
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator(".lead")).to_contain_text("predicts cost")


def test_cancel_during_the_upload_makes_no_job(visit, server):
    page = visit(server)
    drop(page, "slow.csv", line(rows=20_000))
    expect(page.get_by_label("Model name")).to_have_value("slow")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 5000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    with page.expect_request(re.compile(r"/fit\?")):
        press(page, "Fit")
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    assert server.http.get("/jobs?model=slow").json()["total"] == 0


def test_cancel_after_the_upload_stops_the_job_that_it_made(visit, server):
    page = visit(server)
    drop(page, "late.csv", line(rows=100_000))
    press(page, "Fit")
    expect(page.get_by_role("status")).to_have_text(re.compile("^(?!uploading)."))
    page.dispatch_event("#cancel", "click")
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    assert [job["status"] for job in server.http.get("/jobs?model=late").json()["jobs"]] == ["cancelled"]


def test_a_whole_upload_whose_sender_has_left_makes_no_job(server):
    body = line(rows=50_000).encode()
    head = "POST /fit?name=left&target=y HTTP/1.1\r\nHost: localhost\r\nX-Request-ID: left\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as sender:
        sender.sendall(head.encode() + body)
    server.wait_for(lambda: [each for each in server.records("request") if each["request_id"] == "left"])
    assert server.http.get("/jobs?model=left").json()["total"] == 0


def test_a_dropped_network_and_a_mended_file_are_named_and_lose_no_choice(visit, server, tmp_path):
    file = tmp_path / "mended.csv"
    file.write_text(line())
    page = visit(server)
    page.set_input_files("#file", file)
    page.get_by_label("Column to predict").select_option("x")
    expect(page.locator("#preview th.target")).to_have_text("x")
    page.context.set_offline(True)
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")

    page.context.set_offline(False)
    file.write_text(line(rows=31))
    os.utime(file, (1e9, 1e9))
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("The file has changed")
    page.set_input_files("#file", file)
    press(page, "Fit")
    page.wait_for_url("**/models/mended:1/report")
    expect(page.locator(".lead")).to_have_text(re.compile("predicts x .* 31 rows"))


def test_running_and_failed_fits_are_listed_after_a_reload(visit, server):
    for name, params, wait in (
        ("diverging", '{"learning_rate": 1e9, "epochs": 5}', 240),
        ("endless", '{"epochs": 1000000000}', 0),
    ):
        query = {"name": name, "target": "y", "method": "rsvr", "params": params, "wait": wait}
        server.http.post("/fit", params=query, content=line())
    page = visit(server)
    expect(page.locator("#fits tr", has_text="diverging")).to_contain_text("Failed. The refinement diverged")
    endless = page.locator("#fits tr", has_text="endless")
    endless.get_by_role("button", name="Stop").click()
    expect(endless).to_have_count(0)
    assert server.http.get("/jobs/endless").json()["status"] == "cancelled"


def test_people_get_pages_for_errors_and_programs_get_json(visit, server, keyed, plane):
    page = visit(server, "/models/nowhere/report?from=chat")
    expect(page.locator(".lead")).to_contain_text("There is no model 'nowhere'")
    page.get_by_role("link", name="See all the models").click()
    assert page.url == server.url + "/"
    assert "nowhere" in server.http.get("/models/nowhere/report").json()["detail"]
    assert server.http.get(f"/models/{plane}/report?utm_source=mail").is_success

    page = visit(keyed, http_credentials={"username": "", "password": "wrong"})
    expect(page.locator("h1")).to_have_text("This service needs its key")


def test_from_a_file_to_its_report_on_a_phone(visit, server):
    page = visit(server, viewport={"width": 340, "height": 700})
    page.set_input_files("#file", PENGUINS)
    page.get_by_label("Column to predict").select_option("Body Mass (g)")
    expect(page.locator("#file-facts")).to_have_text("344 rows, 17 columns")
    assert fits_the_screen(page)
    page.get_by_role("button", name="Fit").click()

    page.wait_for_url("**/models/penguins_raw:1/report")
    expect(page.locator(".lead")).to_contain_text("Body Mass (g)")
    expect(page.locator("#worst")).to_contain_text("Individual ID")
    assert page.locator("#worst tbody tr").count() > 0
    assert (overprinted(page), fits_the_screen(page)) == ([], True)
    page.locator("a.brand").click()
    expect(page.get_by_role("heading", name="Models")).to_be_visible()
    while not page.get_by_role("link", name="penguins_raw").count():  # other tests' models may come first
        with page.expect_navigation():
            page.get_by_role("link", name="Next").click()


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


def test_a_waiting_fit_can_be_cancelled(visit, keyed):
    page = visit(keyed, http_credentials={"username": "", "password": "full-secret"})
    page.set_input_files("#file", PUMP)
    page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("status")).to_have_text("queued")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    assert keyed.http.get("/jobs/pump", headers=keyed.full).json()["status"] == "cancelled"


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
