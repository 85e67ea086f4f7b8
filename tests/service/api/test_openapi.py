import re
import subprocess
import sys

import pytest

CSV = b"speed,power\n" + b"".join(b"%d,%d\n" % (i, i * i) for i in range(20))
SCHEMATHESIS = """
seed = 1
warnings = false
suppress-health-check = ["all"]
generation = { max-examples = 6, database = "none" }
phases = { coverage.enabled = false, stateful.enabled = false }

[checks]
enabled = false
not_a_server_error.enabled = true
status_code_conformance.enabled = true
content_type_conformance.enabled = true
response_schema_conformance.enabled = true

# A real model and job, so that generated input gets past the 404.
[[operations]]
exclude-method = "DELETE"
parameters = { "path.ref" = "fuzzed", "path.name" = "fuzzed", "path.id" = "fuzzed", "query.model" = "fuzzed" }
"""


def open_route(page, method, path):
    block = page.locator(f'.opblock-{method}:has([data-path="{path}"])')
    block.locator(".opblock-summary-control").dispatch_event("click")
    return block


def execute(page, block):
    with page.expect_response(
        lambda response: response.request.resource_type == "fetch", timeout=240_000
    ) as sent:
        block.locator(".execute").dispatch_event("click")
    return sent.value


def test_every_route_refuses_an_unknown_query_key(http, plane):
    for path, operations in http.get("/openapi.json").json()["paths"].items():
        for method in operations:
            url = re.sub(r"\{\w+\}", plane, path.replace("{version}", "1"))
            reply = http.request(
                method, url, params={"colour": 1, **({"model": plane} if path == "/predict" else {})}
            )
            assert (reply.status_code, "Unknown query key 'colour'" in reply.text) == (422, True), (
                method,
                path,
            )


def test_every_example_succeeds_going_down_the_page(http):
    paths = http.get("/openapi.json").json()["paths"]
    operations = [(path, method, paths[path][method]) for path in paths for method in paths[path]]
    tags = [operation["tags"] for *_, operation in operations]
    for path, method, operation in sorted(operations, key=lambda each: tags.index(each[2]["tags"])):
        values = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", []):
            # Swagger UI fills in a default rather than an example.
            value = parameter["schema"].get(
                "default", parameter.get("examples", {}).get("example", {}).get("value")
            )
            if value is not None:
                values[parameter["in"]] |= value if parameter.get("explode") else {parameter["name"]: value}
        bodies = operation.get("requestBody", {}).get("content", {})
        body = {"json": bodies["application/json"]["example"]} if "application/json" in bodies else {}
        reply = http.request(method, path.format(**values["path"]), params=values["query"], **body)
        assert reply.status_code in (200, 201, 204), (reply.url, reply.text)


def test_the_page_works_offline_sends_the_key_and_uploads_a_file(keyed, browser):
    page, requested = browser.new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{keyed.url}/docs")
    page.locator("button.authorize").click()
    page.locator(".modal-ux input").fill("full-secret")
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()
    block = open_route(page, "post", "/fit")
    block.get_by_label("Request content type").select_option("multipart/form-data")
    block.get_by_placeholder("target").fill("power")
    block.get_by_placeholder("wait").fill("0")
    block.get_by_placeholder("wait").blur()  # Swagger UI is slow to take a value until then
    block.locator("input[type=file]").first.set_input_files(
        {"name": "t.csv", "mimeType": "text/csv", "buffer": CSV}
    )
    reply = execute(page, block)
    assert (reply.status, "wait=0" in reply.url) == (202, True), reply.text()
    keyed.http.post(f"/jobs/{reply.json()['id']}/cancel", headers=keyed.full).raise_for_status()
    block = open_route(page, "get", "/predict")
    block.locator('input[value="example"]').wait_for()  # until then, Execute does nothing
    assert execute(page, block).url == f"{keyed.url}/predict?model=example&x=5"
    assert [url for url in requested if not url.startswith((keyed.url, "blob:", "data:"))] == []


def test_the_page_predicts_several_rows_and_imports(server, shop, browser):
    page = browser.new_page()
    page.goto(f"{server.url}/docs")

    def fill(field, text):
        field.fill(text)
        field.blur()
        page.wait_for_timeout(500)  # Swagger UI takes a value after a pause, and shows no sign of it

    block = open_route(page, "get", "/predict")
    block.locator('input[value="example"]').wait_for()
    fill(block.get_by_placeholder("model"), shop)
    fill(block.locator("textarea"), '{"size": [3, 10], "area": ["süd", "east"]}')
    assert execute(page, block).json()["predictions"] == pytest.approx([53, 110], abs=0.5)

    file = server.http.get(f"/models/{shop}/export").content
    server.http.put("/models/example", content=file).raise_for_status()
    block = open_route(page, "put", "/models/{ref}")
    block.locator('input[value="example"]').wait_for()
    as_it_stands = execute(page, block).json()
    block.get_by_label("Request content type").select_option("multipart/form-data")
    block.locator("input[type=file]").set_input_files({"name": "m.rsvr", "mimeType": "", "buffer": file})
    page.wait_for_timeout(500)
    uploaded = execute(page, block).json()
    assert (as_it_stands["features"], uploaded["version"]) == (["size", "area"], as_it_stands["version"] + 1)
    server.http.delete("/models/example?all=true").raise_for_status()


@pytest.mark.parametrize(("password", "status"), [("full-secret", 200), ("predict-secret", 401)])
def test_a_browser_is_asked_for_the_key(keyed, browser, password, status):
    page = browser.new_page(http_credentials={"username": "me", "password": password})
    assert page.goto(f"{keyed.url}/models/default/report").status == status


def test_schemathesis_finds_no_failure_and_no_broken_schema(start_server, tmp_path):
    service = start_server(job_time_limit=10)  # its own, since generated requests may change anything
    service.http.post("/fit?name=fuzzed&target=power&wait=240", content=CSV).raise_for_status()
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False)
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr
