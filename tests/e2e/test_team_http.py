"""What a team's server does with hostile or broken clients, and what it tells its monitors."""

import contextlib
import http.client
import re
import select
import time

import pytest

from api_client import PREFIX
from harness import PATIENCE, wait_until

MIB = 1 << 20
SIGN_IN = f"POST {PREFIX}/sessions HTTP/1.1\r\n"
SAMPLE = r'(sortie_\w+)(\{\w+="[^"]*"(?:,\w+="[^"]*")*\})? (\S+)'


def figures(client):
    """Checks the format of /metrics, and returns its samples by name and labels."""
    reply = client.request("GET", "/metrics", status=200)
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    text, found = reply.body.decode(), {}
    for line in text.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(SAMPLE, line).groups("")
            assert text.count(f"# TYPE {name} ") == 1 and name + labels not in found
            found[name + labels] = float(value)
    return found


@pytest.mark.parametrize(
    ("text", "status"),
    [
        pytest.param("hello\r\n\r\n", 400, id="no HTTP"),
        pytest.param(f"{SIGN_IN}Content-Length: 3\r\n\r\n{{{{{{", 400, id="no JSON"),
        pytest.param(f"{SIGN_IN}Content-Length: 8000\r\n\r\n{'[' * 8000}", 400, id="deep JSON"),
        pytest.param(f"{SIGN_IN}Filler: {'x' * 70_000}\r\n\r\n", 413, id="long field"),
        pytest.param(f"{SIGN_IN}Content-Length: {MIB}\r\n\r\n", 413, id="announced as large"),
        pytest.param(
            f"{SIGN_IN}Transfer-Encoding: chunked\r\n\r\n" + f"400\r\n{' ' * 1024}\r\n" * 9,
            413,
            id="large in chunks",
        ),
        pytest.param(
            f"POST {PREFIX}/objects HTTP/1.1\r\nContent-Length: {MIB}\r\n\r\n",
            401,
            id="a stranger's upload, before its body",
        ),
        pytest.param(
            f"POST /git/a.git/git-receive-pack HTTP/1.1\r\nContent-Length: {1 << 30}\r\n\r\n",
            413,
            id="a stranger's push, before its body",
        ),
    ],
)
def test_a_strangers_bad_request_is_refused_at_once(team, text, status):
    team.stranger.raw(text.encode()).problem(status)

    assert team.stranger.request("GET", "/healthz").status == 200


def test_a_broken_handshake_only_closes_its_connection(team):
    with team.stranger.connect() as link, contextlib.suppress(ConnectionResetError):
        link.sendall(b"\x16\x03\x01\x00\x20" + bytes(range(32)))
        while link.recv(4096):
            pass

    assert team.stranger.request("GET", "/healthz").status == 200


def test_stalled_connections_keep_no_one_waiting(team):
    mei = team.user("mei")
    beginnings = b"", b"\x16\x03\x01", b"GET /he", f"{SIGN_IN}Content-Length: 9\r\n\r\n{{".encode()

    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(team.stranger.connect()) for _ in range(200)]
        for number, link in enumerate(links):
            link.sendall(beginnings[number % 4])

        assert mei.json("whoami")["name"] == "mei"
        assert select.select(links, [], [], 0)[0] == [], "it was served only once they were gone"


def test_a_request_that_trickles_in_is_refused_while_others_are_served(team):
    with team.stranger.connect() as link:
        link.sendall(b"GET /healthz HTTP/1.1\r\nFiller: ")
        deadline = time.monotonic() + PATIENCE / 6
        while not select.select([link], [], [], 0.2)[0]:
            assert time.monotonic() < deadline
            link.sendall(b"x")
            team.stranger.request("GET", "/healthz", status=200)

        with http.client.HTTPResponse(link) as response:
            response.begin()
            assert response.status == 408


def test_metrics_follow_the_users_the_queue_and_the_pool(team):
    mei = team.user("mei")
    team.admin("admin", "drain")
    job = mei.submit("--", "true")

    shown = figures(team.client(team.user("monitor", admin=True).token))

    assert shown["sortie_users"] == 3
    assert shown['sortie_jobs{state="queued"}'] == shown["sortie_jobs_submitted_total"] == 1
    assert shown['sortie_pool_cpus{pool="local"}'] == 4
    assert shown['sortie_pool_drained{pool="local"}'] == 1
    mei("stop", job)
    wait_until(lambda: figures(team.api)['sortie_jobs{state="queued"}'] == 0)


def test_public_metrics_need_no_token_and_name_no_one(new_team):
    team = new_team(metrics="public")
    team.project("vision", team.user("mei"))

    assert not any("mei" in name or "vision" in name for name in figures(team.stranger))


def test_health_needs_no_token_and_fails_when_the_store_is_gone(new_team, sortie):
    bulk = sortie.base / "bulk"
    team = new_team(store=bulk)
    assert team.stranger.request("GET", "/healthz", status=200).body == b"ok\n"

    bulk.rename(sortie.base / "unmounted")

    assert b"bulk" not in team.stranger.request("GET", "/healthz", status=503).body
