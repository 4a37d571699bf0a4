"""Mail or a signed webhook tells of a job's end, and goes only where the administrator allows."""

import contextlib
import hmac
import json
import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import PATIENCE, wait_until
from mail_sink import MailSink
from office import FLAVORS, funded, office_fixtures

office, priced = office_fixtures()


class Hook(HTTPServer):
    """Keeps what it is sent on loopback. It gives the `answers` in turn, and then 204."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook"
        self.calls, self.answers = queue.Queue(), []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def next(self):
        """Waits for a call, and returns its path, headers and body."""
        return self.calls.get(timeout=PATIENCE)

    def close(self):
        self.shutdown()
        self.server_close()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers = self.server.answers.pop(0) if self.server.answers else (204, {})
        self.send_response(status)
        for name, value in (headers | {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.server.calls.put((self.path, self.headers, body))

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with contextlib.closing(Hook()) as server:
        yield server


@pytest.fixture
def unlisted():
    with contextlib.closing(Hook()) as server:
        yield server


@pytest.fixture
def sink():
    with contextlib.closing(MailSink()) as server:
        yield server


@pytest.fixture
def team(hook, sink, office):
    return office(webhooks={"hosts": [hook.host]}, mail=sink.settings)


@pytest.fixture
def mei(team):
    return team.user("mei", email="mei@example.edu")


def undelivered(user, job):
    def notice():
        return next((text for text in user.show(job)["notices"] if "not delivered" in text), None)

    return wait_until(notice, "the notice")


def test_a_mail_comes_for_the_job_that_asks_for_one(mei, sink):
    mei("run", "--", "true")

    job = mei.finish(mei.submit("--notify=mail", "-n", "训练", "-c", "exit 3"))["id"]

    recipients, mail = sink.next()
    assert (recipients, mail["From"]) == (["mei@example.edu"], "Sortie <gpu@example.edu>")
    assert mail["Subject"] == f"Job {job} (训练): failed"
    assert f"sortie show {job}" in mail.get_content()


def test_a_jobs_name_adds_nothing_to_the_head_of_a_mail(mei, sink):
    mei("run", "--notify=mail", "-n", "a\r\nBcc: li@example.edu\r\n.\r\n", "--", "true")

    recipients, mail = sink.next()

    assert (recipients, mail["Bcc"]) == (["mei@example.edu"], None)
    assert "sortie show" in mail.get_content()


def test_mail_is_refused_without_an_address_or_a_mail_server(sink, office):
    team = office()
    li = team.user("li")
    assert "sends no mail" in li("run", "--notify=mail", "--", "true", status=125).err

    team.restart(mail=sink.settings)

    assert "no mail address" in li("run", "--notify=mail", "--", "true", status=125).err


def test_a_webhook_is_signed_with_the_projects_key(team, mei, hook):
    ana = team.user("ana")
    team.project("vision", mei, viewer=ana)

    job = mei.json("run", "--project=vision", "--notify", hook.url + "?a=b%20c", "-c", "true")

    path, headers, body = hook.next()
    signature = dict(part.split("=") for part in headers["Sortie-Signature"].split(","))
    key = mei.json("project", "show", "vision")["webhook_key"]
    signed = signature["t"].encode() + b"." + body
    assert signature["v1"] == hmac.new(key.encode(), signed, "sha256").hexdigest()
    assert abs(int(signature["t"]) - time.time()) < PATIENCE
    assert (path, headers["Content-Type"]) == ("/hook?a=b%20c", "application/json")
    told = {"event": "ended", "job": job["id"], "state": "succeeded", "project": "vision"}
    assert told.items() <= json.loads(body).items()
    assert mei.json("project", "show", "mei")["webhook_key"] != key
    assert ana.json("project", "show", "vision")["webhook_key"] is None


def test_a_viewer_is_not_shown_the_address_of_a_webhook(team, mei, hook):
    ana = team.user("ana")
    team.project("vision", mei, public=True)

    job = mei.json("run", "--project=vision", "--notify", hook.url + "/7Qx2mVb9", "-c", "true")

    assert "7Qx2mVb9" not in json.dumps([ana.show(job["id"]), ana.json("ls", "--everyone")])


def test_a_rerun_calls_the_whole_address_again(mei, hook):
    job = mei.json("run", "--notify", hook.url + "/7Qx2mVb9", "-c", "true")

    mei("rerun", job["id"])

    assert [hook.next()[0] for _ in range(2)] == ["/hook/7Qx2mVb9"] * 2


def test_a_webhook_to_a_host_that_is_not_listed_is_refused(team, mei, hook, unlisted):
    for url in (unlisted.url, f"http://{hook.host}@{unlisted.host}/", f"ftp://{hook.host}/"):
        reply = mei.api.request("POST", "/jobs", {"command": ["true"], "notify": [url]})
        assert reply.status in (400, 403), url
    refusal = mei("run", "--notify", unlisted.url, "--", "true", status=125).err

    assert f"no webhooks to {unlisted.host}" in refusal
    assert (mei.json("ls", "--all"), unlisted.calls.empty()) == ([], True)


def test_a_redirect_is_not_followed(mei, hook, unlisted):
    hook.answers.append((307, {"Location": unlisted.url}))

    job = mei.json("run", "--notify", hook.url, "-c", "true")["id"]

    assert "307" in undelivered(mei, job)
    assert unlisted.calls.empty()


def test_a_host_that_is_no_longer_listed_gets_nothing(team, mei, hook):
    team.admin("admin", "drain")
    job = mei.submit("--notify", hook.url, "--", "true")
    team.restart(webhooks={"hosts": []})

    mei("stop", job)

    assert "no webhooks" in undelivered(mei, job)
    assert hook.calls.empty()


def test_a_webhook_that_failed_is_sent_again_also_by_the_next_server(team, mei, hook):
    hook.answers.append((503, {}))
    mei("run", "--notify", hook.url, "--", "true")
    _, first, body = hook.next()

    team.restart()

    _, second, again = hook.next()
    assert (second["Sortie-Delivery"], again) == (first["Sortie-Delivery"], body)


def test_each_job_is_told_of_once_under_an_id_of_its_own(mei, hook):
    retried = mei.finish(mei.submit("--notify", hook.url, "--retries=1", "--", "false"))["id"]
    _, first, body = hook.next()

    other = mei.json("run", "--notify", hook.url, "-c", "true")["id"]

    _, second, other_body = hook.next()
    assert [json.loads(each)["job"] for each in (body, other_body)] == [retried, other]
    assert first["Sortie-Delivery"] != second["Sortie-Delivery"]


def test_the_warning_about_credits_comes_before_the_stop(hook, office):
    team = office(webhooks={"hosts": [hook.host]}, flavors=FLAVORS)

    funded(team, "mei", 1).submit("--notify", hook.url, "--grace=0s", "-c", team.gate())

    events = [json.loads(hook.next()[2]) for _ in range(2)]
    assert [(event["event"], event["reason"]["code"]) for event in events] == [
        ("warned", "low_credits"),
        ("ended", "out_of_credits"),
    ]
    assert events[1]["cost"] == 1
