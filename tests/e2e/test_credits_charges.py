"""Running time is charged by the second, exactly once, and only for as long as funds last."""

import signal
import time
from datetime import datetime

import pytest

from harness import kill, kill_and_wait, wait_until
from office import (
    FLAVORS,
    begin_next_day,
    funded,
    funds,
    grant,
    office_fixtures,
    running,
    running_with_runner,
    seconds_of,
    statement,
)
from store_files import assert_sound

office, priced = office_fixtures()


def pass_a_second():
    """Enough to show in a charge. Returns the time at its end."""
    end = time.time() + 1
    wait_until(lambda: time.time() > end, "a second")
    return end


def test_each_second_that_was_begun_is_charged(priced):
    mei = funded(priced, "mei", 1000)

    job = mei.show(mei.json("run", "--gpus=1", "-c", "sleep 1.1")["id"])

    assert job["cost"] == 10 * seconds_of(job) >= 20
    assert statement(mei) == [("grant", 1000, None), ("charge", -job["cost"], job["id"])]
    assert funds(mei) == (1000 - job["cost"], 0)


def test_a_small_price_is_counted_in_millionths(office):
    team = office(flavors={"small": {"cpus": 1, "price": 1}})
    mei = funded(team, "mei", 1)

    job = mei.json("run", "-c", "true")

    millionths = -(-seconds_of(job) * 10**6 // 3600)
    assert job["cost"] == millionths / 10**6
    assert funds(mei) == ((10**6 - millionths) / 10**6, 0)


def test_time_in_the_queue_is_free(priced):
    mei = funded(priced, "mei", 1000)
    priced.admin("admin", "drain")
    queued = mei.submit("--", "true")
    waited = pass_a_second()

    priced.admin("admin", "undrain")

    job = mei.finish(queued)
    assert datetime.fromisoformat(job["started_at"]).timestamp() > waited
    assert job["cost"] == seconds_of(job)


def test_each_attempt_of_a_failing_job_is_charged_once(priced):
    mei = funded(priced, "mei", 100)

    job = mei.finish(mei.submit("--retries=2", "--", "false"))

    charges = [seconds_of(attempt) for attempt in mei.show(job["id"])["history"]]
    assert statement(mei)[1:] == [("charge", -charge, job["id"]) for charge in charges]
    assert (len(charges), job["cost"]) == (3, sum(charges))
    assert funds(mei) == (100 - sum(charges), 0)


def test_a_job_is_charged_once_however_often_the_server_is_killed(priced):
    mei, gate = funded(priced, "mei", 1000), priced.gate()
    job = running(mei, gate)

    priced.restart().restart()
    gate.open()
    priced.restart()
    ended = mei.finish(job)
    priced.restart()

    assert (ended["state"], ended["attempts"]) == ("succeeded", 1)
    assert statement(mei)[1:] == [("charge", -seconds_of(ended), job)]
    assert funds(mei) == (1000 - seconds_of(ended), 0)
    assert_sound(priced.admin)


def test_a_job_that_fails_without_a_server_and_one_that_waited_are_each_charged_once(priced):
    mei, gate = funded(priced, "mei", 1000), priced.gate()
    priced.admin("admin", "quota", "mei", "--jobs=1")
    first = running(mei, f"{gate}; echo after; exit 5")
    second = mei.submit("--", "echo", "second")
    assert mei.show(second)["state"] == "queued"
    kill_and_wait(priced.pid)
    gate.open()
    (spool,) = priced.admin.home.glob("nodes/*/runs/*/reports")
    wait_until(lambda: b'"exit_code":5' in spool.read_bytes(), "the job's end")

    priced.start()
    jobs = mei.json("wait", first, second, status=5)

    assert [(job["state"], job["attempts"]) for job in jobs] == [("failed", 1), ("succeeded", 1)]
    assert [mei("logs", job).out for job in (first, second)] == ["begun\nafter\n", "second\n"]
    assert statement(mei)[1:] == [("charge", -seconds_of(job), job["id"]) for job in jobs]
    assert funds(mei) == (1000 - sum(map(seconds_of, jobs)), 0)


def test_the_time_after_a_jobs_end_without_a_server_is_not_charged(priced):
    mei, gate = funded(priced, "mei", 1000), priced.gate()
    job = running(mei, gate)
    kill_and_wait(priced.pid)
    gate.open()
    (spool,) = priced.admin.home.glob("nodes/*/runs/*/reports")
    wait_until(lambda: b'"exit_code":0' in spool.read_bytes(), "the job's end")
    over = time.time()
    pass_a_second()

    priced.start()

    ended = mei.finish(job)
    assert datetime.fromisoformat(ended["finished_at"]).timestamp() < over
    assert ended["cost"] == seconds_of(ended)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "shut_down"])
def test_the_time_of_a_lost_runner_is_refunded(priced, number):
    mei = funded(priced, "mei", 1000)
    job, runner = running_with_runner(mei, priced.gate(), "--grace=0s")

    kill(runner, number)

    ended = mei.finish(job)
    assert (ended["state"], ended["cost"], funds(mei)) == ("failed", 0, (1000, 0))
    (_, charge, refund) = statement(mei)
    assert (charge[0], refund) == ("charge", ("refund", -charge[1], job))


def test_after_a_lost_runner_only_the_retry_is_paid_for(priced):
    mei, gate = funded(priced, "mei", 1000), priced.gate()
    job, runner = running_with_runner(mei, gate, "--retries=1")

    kill_and_wait(priced.pid, runner)
    gate.open()
    priced.start()

    assert mei.finish(job)["state"] == "succeeded"
    _, retry = mei.show(job)["history"]
    assert funds(mei) == (1000 - seconds_of(retry), 0)


def test_a_job_that_kills_itself_is_not_refunded(priced):
    mei = funded(priced, "mei", 100)

    job = mei.finish(mei.submit("-c", "kill -KILL $$"))

    assert job["cost"] == seconds_of(job)


def test_removing_a_job_undoes_no_charge(priced):
    mei = funded(priced, "mei", 100)
    job = mei.json("run", "-c", "true")

    mei("rm", "-y", job["id"])

    assert funds(mei) == (100 - job["cost"], 0)
    assert mei.json("credits", "usage")[0]["cost"] == job["cost"]


def test_a_job_out_of_credits_is_warned_then_stopped_and_keeps_its_results(priced):
    mei = funded(priced, "mei", 3)
    script = f"""trap 'echo saved >$SORTIE_OUTPUT_DIR/state; exit 1' TERM
        {priced.gate()} & wait"""

    job = mei.finish(mei.submit("--retries=3", "-c", script))

    assert (job["state"], job["reason"]["code"]) == ("stopped", "out_of_credits")
    assert ["credits run out" in notice for notice in job["notices"]].count(True) == 1
    assert (job["attempts"], seconds_of(job) >= 3) == (1, True)
    assert mei.result(job["id"], "output/state") == b"saved\n"
    assert (job["cost"], funds(mei)) == (3, (0, 0))
    assert "credits" in mei("why", job["id"]).out
    grant(priced, "mei", 100)
    assert mei("rerun", job["id"], "--resume", "-c", "cat $SORTIE_OUTPUT_DIR/*").out == "saved\n"


def test_a_grant_after_the_warning_lets_the_job_go_on(priced):
    mei = funded(priced, "mei", 4)
    job = mei.submit("--", "sleep", "5")
    # The credits last only four seconds, and the API is quicker than the command line.
    wait_until(lambda: "low_credits" in mei.api.get(f"/jobs/{job}")["warned"], "the warning")

    priced.api.request("POST", "/projects/mei/grants", {"amount": 1000}, status=200)

    ended = mei.finish(job)
    assert (ended["state"], ended["cost"]) == ("succeeded", seconds_of(ended))


def test_a_longer_time_limit_does_not_outrun_the_credits(priced):
    mei = funded(priced, "mei", 2)
    priced.admin("admin", "drain")
    job = mei.submit("--time=1s", "--grace=0s", "-c", priced.gate())

    mei("update", job, "--time=1h")
    priced.admin("admin", "undrain")

    assert (mei.finish(job)["reason"]["code"], funds(mei)) == ("out_of_credits", (0, 0))


def test_retries_end_with_the_credits(priced):
    mei = funded(priced, "mei", 2)

    job = mei.finish(mei.submit("--retries=20", "--", "false"))

    started = [attempt for attempt in mei.show(job["id"])["history"] if attempt["started_at"]]
    assert (len(started) <= 2, funds(mei)) == (True, (0, 0))


def test_a_job_never_spends_what_is_held_for_another(priced):
    mei, gate = funded(priced, "mei", 602), priced.gate()
    paid = running(mei, gate, "--time=600s", "--grace=0s")

    short = mei.finish(mei.submit("--grace=0s", "-c", gate))

    assert (short["reason"]["code"], short["cost"]) == ("out_of_credits", 2)
    assert (funds(mei), mei.show(paid)["state"]) == ((600, 600), "running")


def test_free_minutes_are_used_first_and_are_each_users_own(office):
    team = office(flavors=FLAVORS, credits={"daily_free_minutes": 1})
    mei, li = funded(team, "mei", 100), team.user("li")

    job = mei.json("run", "-c", "true")

    assert (job["cost"], funds(mei)) == (0, (100, 0))
    team.restart()
    assert mei.json("credits")["free_time"] == 60 - seconds_of(job)
    assert li.json("credits")["free_time"] == 60
    assert li.json("run", "-c", "true")["cost"] == 0


def test_free_minutes_come_anew_each_day_and_do_not_add_up(office):
    team = office(flavors=FLAVORS, credits={"daily_free_minutes": 1})
    mei = team.user("mei")
    mei("run", "--", "true")
    assert mei.json("credits")["free_time"] < 60

    begin_next_day(team)

    assert mei.json("credits")["free_time"] == 60


def test_free_minutes_are_held_too(office):
    team = office(flavors=FLAVORS, credits={"daily_free_minutes": 1})
    mei = funded(team, "mei", 25)
    team.admin("admin", "drain")
    flags = ("run", "-d", "--time=40s", "--grace=0s", "--", "true")

    jobs = [int(mei(*flags).out) for _ in range(2)]

    assert (mei.json("credits")["free_time"], funds(mei)) == (0, (25, 20))
    mei(*flags, status=125)
    mei("stop", *jobs)
    assert (mei.json("credits")["free_time"], funds(mei)) == (60, (25, 0))


def test_what_the_free_minutes_do_not_cover_is_charged(office):
    team = office(flavors=FLAVORS, credits={"daily_free_minutes": 1})
    mei = funded(team, "mei", 100)
    team.admin("admin", "drain")
    job = mei.submit("--time=1s", "--grace=0s", "--", "sleep", "1.1")
    mei("update", job, "--time=50s")
    # It waits for the first, and so holds the other free seconds until that has ended.
    mei.submit("--time=59s", "--grace=0s", "--after", job, "-c", team.gate())

    team.admin("admin", "undrain")

    ended = mei.finish(job)
    assert ended["cost"] == seconds_of(ended) - 1 > 0
    assert "1s of them free" in mei("credits", "statement").out


@pytest.mark.parametrize("limit", ["--nofile=0", "--cpu=0"])
def test_a_job_that_harms_its_init_is_still_stopped_and_charged(priced, limit):
    mei, gate = funded(priced, "mei", 1000), priced.gate()
    job = running(mei, f"{gate}; prlimit --pid 1 {limit} && echo done && sleep 600", "--grace=1s")
    # An init that is still busy with the start might die before the job can speak.
    gate.open()
    mei.wait_for_log(job, "done")

    mei("stop", job)

    assert mei.finish(job)["cost"] > 0
    assert [kind for kind, *_ in statement(mei)] == ["grant", "charge"]
