"""Many clients and many jobs at once."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from api_client import Api
from attempts import wait_until_cleared
from harness import PATIENCE


def test_eight_clients_submit_stop_and_follow_200_jobs(sortie):
    sortie.configure("pools: {local: {cpus: 4}}")
    ledger = sortie.base / "ledger"

    def use(number):
        stopped = number % 4 == 0
        end = "exec sleep 600" if stopped else f"exit {number % 3}"
        job = sortie.submit("-c", f"echo {number} | tee -a {ledger}; {end}")
        if stopped:
            sortie("stop", job)
        log = sortie("logs", "-f", job)
        assert (log.out, log.err) == (f"{number}\n", "") or (stopped and not log.out)
        return job, "stopped" if stopped else "failed" if number % 3 else "succeeded"

    with ThreadPoolExecutor(8) as clients:
        expected = dict(clients.map(use, range(200)))

    assert len(expected) == 200
    assert {job["id"]: job["state"] for job in sortie.json("ls", "--all")} == expected
    assert set(Counter(ledger.read_text().split()).values()) == {1}
    wait_until_cleared(sortie)
    (pool,) = sortie.json("server", "status")["pools"]
    assert pool["free"] == pool["capacity"]
    assert not re.search("warning|error|locked", (sortie.home / "server.log").read_text())


def test_2000_queued_jobs_outlast_a_crash_and_are_stopped_at_once(sortie, gate):
    sortie.configure("pools: {local: {cpus: 1}}")
    blocker = sortie.submit("-c", gate)
    api = Api(sortie)
    with ThreadPoolExecutor(8) as clients:
        jobs = list(clients.map(lambda _: api.submit(command=["true"]), range(2000)))
    sortie.kill_server()
    assert "number 2000 in the queue" in sortie("why", max(jobs)).out

    stop = sortie.start("stop", blocker, *jobs, "--json")
    assert len(sortie("ls", "--all", "-q").out.split()) == 2001
    stop.communicate(timeout=PATIENCE)

    assert stop.returncode == 0
    ended = Counter((job["state"], job["attempts"]) for job in sortie.json("ls", "--all"))
    assert ended == {("stopped", 0): 2000, ("stopped", 1): 1}
    sortie("run", "--", "true")
    assert not re.search("error|locked", (sortie.home / "server.log").read_text())
