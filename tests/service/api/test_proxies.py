"""Behind nginx, with TLS and under a path."""

import json
import os
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest

from rsvr import Client

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:%(port)d ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location /tools/rsvr/ {
            proxy_pass %(service)s/;
            proxy_redirect off;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Prefix /tools/rsvr;
        }
    }
}
"""
LINE = {"X": list(range(12)), "y": [x % 5 for x in range(12)]}


@pytest.fixture(scope="module")
def outside(server, tmp_path_factory, eventually):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not nginx:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    folder = tmp_path_factory.mktemp("nginx")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIGURATION % {"port": port, "service": server.url})
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=rsvr"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    trust = ssl.create_default_context(cafile=folder / "certificate.pem")

    def is_up():
        with suppress(httpx.TransportError):
            return http.get("health").is_success

    with (
        subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy,
        httpx.Client(
            base_url=f"https://127.0.0.1:{port}/tools/rsvr/", verify=trust, trust_env=False, timeout=120
        ) as http,
    ):
        try:
            eventually(is_up)
            http.certificate = folder / "certificate.pem"
            yield http
        finally:
            proxy.terminate()


def test_locations_and_redirects_lead_back_through_the_proxy(outside, plane):
    file = outside.get(f"models/{plane}/export").content
    for reply in outside.post("fit?name=proxied", json=LINE), outside.put("models/proxied", content=file):
        assert outside.get(reply.url.join(reply.headers["location"])).is_success
    reply = outside.get("jobs/?limit=1", follow_redirects=True)
    assert (reply.status_code, reply.url) == (200, f"{outside.base_url}jobs?limit=1")


def test_progress_arrives_while_the_job_runs(outside):
    endless = {**LINE, "name": "streamed", "method": "rsvr", "params": {"epochs": 10**9, "tolerance": 0}}
    job = outside.post("fit", json=endless).json()["id"]
    with outside.stream("GET", f"jobs/{job}/events") as stream:
        states = (json.loads(line[5:])["status"] for line in stream.iter_lines() if line.startswith("data:"))
        assert "running" in states
        outside.post(f"jobs/{job}/cancel")
        assert list(states)[-1] == "cancelled"


def test_the_client_and_the_docs_page_work(outside, plane, browser, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(outside.certificate))
    with Client(str(outside.base_url)) as client:
        assert client.predict([[8, 1]], model=plane).predictions == pytest.approx([81], abs=0.5)

    page = browser.new_page(ignore_https_errors=True)
    page.goto(f"{outside.base_url}docs")
    route = page.locator(".opblock-get", has=page.locator('[data-path="/health"]'))
    route.locator(".opblock-summary-control").click()
    with page.expect_response("**/health") as reply:
        route.get_by_role("button", name="Execute").click()
    assert (reply.value.url, reply.value.status) == (f"{outside.base_url}health", 200)


@pytest.mark.parametrize("prefix", ["//elsewhere", "/a/../b", "https://elsewhere", "/a b"])
def test_a_prefix_that_is_no_plain_path_is_ignored(http, prefix):
    assert http.get("/jobs/", headers={"X-Forwarded-Prefix": prefix}).headers["location"] == "/jobs"
