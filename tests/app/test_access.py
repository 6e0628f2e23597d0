import json
import socket

import httpx
import pytest

from tests.support.processes import eventually, heapwatch

TOKEN = "a-token-of-sixteen-or-more"


def status(role, path, headers=None, **options):
    return httpx.get(role.url + path, headers=headers, trust_env=False, timeout=30, **options).status_code


@pytest.mark.parametrize("name", ["up", "agent", "worker"])
def test_all_but_health_needs_the_token(fleet, name):
    role = fleet.role(name, HEAPWATCH_TOKEN=TOKEN)
    eventually(lambda: role.get("/healthz"))
    assert status(role, "/metrics") == 401
    assert status(role, "/metrics", {"Authorization": "Bearer wrong"}) == 401
    assert status(role, "/metrics", {"Authorization": "Basic ???"}) == 401
    assert status(role, "/metrics", {"Authorization": f"Bearer {TOKEN}"}) == 200
    assert status(role, "/metrics", auth=("anyone", TOKEN)) == 200
    assert role.stop() == 0
    assert {json.loads(line)["role"] for line in role.log().splitlines()} == {name}
    assert TOKEN not in role.log()


def test_other_sites_and_foreign_names_are_refused(processes):
    up = processes.role("up", HEAPWATCH_EXTERNAL_URL="https://heapwatch.example")
    eventually(lambda: up.get("/healthz"))
    api = "/api/v1/processes"
    assert status(up, api, {"Host": "rebound.example"}) == 403
    assert status(up, api, {"Host": "localhost.rebound.example"}) == 403
    assert status(up, api, {"Origin": "https://elsewhere.example"}) == 403
    assert status(up, api, {"Origin": "null"}) == 403
    assert status(up, api, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}) == 403
    assert status(up, "/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}) == 403
    assert status(up, "/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}) == 200
    assert status(up, api, {"Host": "heapwatch.example", "Origin": "https://heapwatch.example"}) == 200
    assert status(up, api, {"Origin": up.url, "Sec-Fetch-Site": "same-origin"}) == 200


@pytest.mark.parametrize("name", ["up", "worker"])
def test_off_loopback_a_role_does_not_start_without_a_token(name, tmp_path):
    done = heapwatch(name, "--listen", "0.0.0.0:0", HEAPWATCH_DATA_DIR=tmp_path)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "HEAPWATCH_TOKEN" in line


def test_a_port_that_is_taken_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = heapwatch("up", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", "--data-dir", tmp_path)
    [line] = done.stderr.splitlines()
    assert "already in use" in line
    assert "--listen" in line
