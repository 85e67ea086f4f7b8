import re

import pytest

OPEN = {"/health", "/ready", "/ping", "/version", "/v2/health/live", "/v2/health/ready"}
PREDICT = "/predict?z=1&a=1"
BASIC = ("anyone", "full-secret")


def test_each_route_asks_for_the_key_that_it_should(keyed):
    paths = keyed.http.get("/openapi.json").json()["paths"]
    documented = [(path, method) for path in paths for method in paths[path]]
    for path, method in [
        *documented,
        ("/", "get"),
        ("/preview", "post"),
        ("/naming", "get"),
        ("/models/default/check", "post"),
    ]:
        url = re.sub(r"\{\w+\}", "1", path)
        without, predicting, full = (
            keyed.http.request(method, url, headers=headers).status_code
            for headers in ({}, keyed.predicting, keyed.full)
        )
        predicts = path.endswith(
            ("/predict", "/invocations", "/score", "/inverse", "/labels")
        ) or path.startswith("/v2")
        assert (without == 401) == (path not in OPEN), path
        assert (predicting == 403) == (path not in OPEN and not predicts), path
        assert full not in (401, 403), path


def test_the_docs_are_open_but_lead_nowhere_else(keyed):
    assert keyed.http.get("/docs").is_success
    assert keyed.http.get("/docs/static/swagger-ui.css").is_success
    assert keyed.http.get("/docs/%2E%2E/models").status_code == 404
    assert keyed.http.get("/ping?model=default").status_code == 401


@pytest.mark.parametrize(
    "authorization",
    [
        b"Bearer",
        b"Bearer full-secre",
        b"Bearer full-secret2",
        b"full-secret",
        b"Basic full-secret",
        b"Bearer \xff",
    ],
)
def test_wrong_credentials_are_refused(keyed, authorization):
    reply = keyed.http.get(PREDICT, headers={"Authorization": authorization})
    assert reply.status_code == 401
    assert "Bearer" in reply.headers["www-authenticate"]


def test_a_key_in_a_url_opens_nothing_and_no_key_is_logged(keyed):
    for name in ("key", "api_key", "access_token"):
        assert keyed.http.get("/models", params={name: "full-secret"}).status_code == 401
    keyed.http.get("/models", headers=keyed.predicting)
    keyed.wait_for(lambda: any(line["status"] == 403 for line in keyed.records("request")))
    assert "secret" not in keyed.log


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_a_foreign_page_is_refused_unless_it_holds_the_key_itself(http, keyed, headers):
    assert http.get("/models", headers=headers).status_code == 403
    assert http.post("/predict", headers=headers, content=b"x\n1\n").status_code == 403
    assert keyed.http.get(PREDICT, headers=headers, auth=BASIC).status_code == 403
    assert keyed.http.get(PREDICT, headers=headers | keyed.full).is_success


def test_own_pages_and_links_from_elsewhere_pass_but_foreign_forms_do_not(server, keyed):
    assert server.http.get("/models", headers={"Origin": server.url}).is_success
    assert keyed.http.get("/models", headers={"Origin": keyed.url}, auth=BASIC).is_success
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert server.http.get("/models", headers=navigation).is_success
    assert server.http.post("/fit", headers=navigation).status_code == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("LOCALHOST:8000", 200),
        ("[::1]:8000", 200),
        ("127.0.0.1", 200),
        ("site.example", 403),
        ("localhost.site.example:8000", 403),
        ("127.0.0.1.site.example", 403),
    ],
)
def test_a_foreign_host_name_needs_a_key(http, keyed, host, status):
    assert http.get("/health", headers={"Host": host}).status_code == status
    assert keyed.http.get(PREDICT, headers={"Host": host, **keyed.full}).is_success
