"""Exercises of the operations on the server and its store, and of those that runners call."""

import contextlib
import json
import shutil

from api_client import PACK_HEADER, digest, record
from harness import BIN, kill, wait_until
from openapi_exercises import Exercises, finished_job

exercises = Exercises()
UPGRADE = {"Connection": "Upgrade", "Upgrade": "sortie-runner/1"}


@contextlib.contextmanager
def as_runner(api, **job):
    """Submits a job whose runner only hands over its ticket, and gives that runner's headers."""
    sortie, programs = api.sortie, api.sortie.folder
    sortie("server", "stop")
    for name in "sortie", "sortied":
        shutil.copy(BIN / name, programs)
    ticket = programs / "ticket"
    script = f"""#!/bin/sh
        [ -e {ticket} ] && exec {BIN}/sortie-runner "$@"
        printf '%s\\n' $$ "$SORTIE_TICKET" > {ticket}.new && mv {ticket}.new {ticket}
        exec sleep 600"""
    sortie.write("sortie-runner", script, mode=0o755)
    sortie("server", "start", env={"PATH": f"{programs}:{sortie.env['PATH']}"})
    api.submit(command=["true"], **job)
    wait_until(ticket.exists, "the ticket")
    pid, text = ticket.read_text().splitlines()
    try:
        yield {"Authorization": f"Bearer {json.loads(text)['token']}"}
    finally:
        kill(int(pid))


@exercises("getDescription")
def get_description(api):
    assert api.get("/openapi.json")["openapi"].startswith("3.1.")
    api.request("GET", "/openapi.json", status=400, pretty=1)


@exercises("getServer")
def get_server(api):
    assert api.get("/server")["pid"] == api.sortie.server_pid()
    api.request("GET", "/server", headers={"Authorization": "Bearer wrong"}, status=401)


@exercises("stopServer")
def stop_server(api):
    api.request("POST", "/server/stop", status=400, force="true")
    api.request("POST", "/server/stop", status=204)
    wait_until(lambda: api.sortie("server", "status", status=None).returncode, "the server's end")


@exercises("uploadObjects")
def upload_objects(api):
    api.request("POST", "/objects", PACK_HEADER + record(b"a"), status=204)
    api.request("POST", "/objects", b"no pack", status=400)


@exercises("findMissingObjects")
def find_missing_objects(api):
    asked = {"digests": [digest(b"a").hex()]}
    assert api.request("POST", "/objects/missing", asked, status=200).json() == asked
    api.request("POST", "/objects/missing", {"digests": ["abc"]}, status=400)


@exercises("collectGarbage")
def collect_garbage(api):
    finished_job(api)
    for name in ".gitignore", "old.log":
        api.sortie("dataset", "add", "set", name)
    kept = {"versions": 1, "results": 0, "uploads": 0, "dry_run": True}
    report = api.operate("/server/gc", kept)["result"]
    assert (report["removed_versions"], report["expired_results"]) == (["dataset set@1"], [1])
    api.request("POST", "/server/gc", {"versions": 0}, status=400)


@exercises("checkStore")
def check_store(api):
    finished_job(api)
    assert api.operate("/server/check")["result"]["sound"]
    for pack in api.sortie.home.glob("packs/**/*"):
        if pack.is_file():
            pack.unlink()
    report = api.operate("/server/check")["result"]
    assert report["damaged"] and report["affected"]
    api.request("POST", "/server/check", status=400, mend="true")


@exercises("backUp")
def back_up(api):
    finished_job(api)
    folder = str(api.sortie.base / "backup")
    assert api.operate("/server/backup", {"path": folder})["result"]["path"] == folder
    assert api.operate("/server/backup", {"path": str(api.sortie.folder)})["problem"]["hint"]
    api.request("POST", "/server/backup", {"path": 1}, status=400)


@exercises("openRunnerChannel")
def open_runner_channel(api):
    with as_runner(api) as token:
        api.request("GET", "/runner/channel", headers=UPGRADE, status=403, claim="a")
        api.request("GET", "/runner/channel", headers=UPGRADE | token, status=101, claim="a")
        api.request("GET", "/runner/channel", headers=UPGRADE | token, status=409, claim="b")


@exercises("saveResults")
def save_results(api):
    api.sortie.write("saved/output/model", "weights")
    saved = {"id": api.sortie.json("model", "add", "net", "saved")["snapshot"], "files": 1}
    with as_runner(api) as token:
        api.request("GET", "/runner/channel", headers=UPGRADE | token, status=101, claim="a")
        api.request("PUT", "/runner/results", saved, status=403)
        api.request("PUT", "/runner/results", {"id": digest(b"none").hex()}, token, status=409)
        api.request("PUT", "/runner/results", saved, token, status=204)
        file = api.request("GET", "/jobs/1/results/file", status=200, path="output/model")
        assert file.body == b"weights"
