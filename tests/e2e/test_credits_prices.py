"""Every job has a price, which is shown first and set aside before the job runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from office import FLAVORS, funded, funds, office_fixtures, running, statement

office, priced = office_fixtures()


def test_a_job_gets_the_cheapest_flavor_that_covers_it(priced):
    mei = funded(priced, "mei", 1000)
    cases = {
        (): "small",
        ("--cpus=0.5",): "small",
        ("--cpus=2",): "card",
        ("--memory=600M",): "card",
        ("--gpus=1",): "card",
        ("--gpus=0.5",): "card",
        ("--flavor=card", "--cpus=1"): "card",
    }
    priced.admin("admin", "drain")

    for flags, flavor in cases.items():
        job = mei.show(mei.submit("--time=1s", *flags, "--", "true"))

        assert (job["flavor"], job["price"]) == (flavor, FLAVORS[flavor]["price"]), flags


def test_what_no_flavor_covers_is_refused(priced):
    mei = funded(priced, "mei", 1000)

    for flag in ("--cpus=3", "--memory=2G", "--gpus=2"):
        assert "no flavor" in mei("run", flag, "--", "true", status=125).err
    for flag in ("--cpus=2", "--memory=1G", "--gpus=1"):
        refusal = mei("run", "--flavor=small", flag, "--", "true", status=125).err
        assert "more than the flavor" in refusal

    assert (mei.json("ls", "--all"), funds(mei)) == ([], (1000, 0))


@pytest.mark.parametrize("price", [0, 0.000001, None])
def test_a_client_cannot_name_its_own_price(priced, price):
    mei = funded(priced, "mei", 1000)

    job = mei.api.wait(mei.api.submit(command=["true"], price=price))

    assert (job["price"], job["cost"] >= 1) == (3600, True)


def test_a_rerun_pays_the_price_of_its_day(priced):
    mei = funded(priced, "mei", 1000)
    first = mei.json("run", "-c", "true")

    priced.restart(flavors={"small": FLAVORS["small"] | {"price": 7200}})

    assert mei.json("rerun", first["id"])["price"] == 7200
    assert mei.show(first["id"])["price"] == 3600


def test_without_flavors_or_at_no_price_a_job_needs_no_credits(office):
    team = office()
    mei = team.user("mei")
    assert mei.json("run", "-c", "true")["cost"] == 0

    team.restart(flavors={"gratis": {"cpus": 1}})

    assert mei.json("run", "-c", "true")["cost"] == 0
    assert statement(mei) == []


def test_the_price_shows_before_the_job_starts(priced):
    mei = funded(priced, "mei", 1000)
    priced.admin("admin", "drain")
    flags = ("--gpus=1", "--time=30s", "--grace=0s")

    plan = mei("run", "--dry-run", *flags, "--", "true").out
    assert funds(mei) == (1000, 0)
    submitted = mei("run", "-d", *flags, "--", "true")

    assert "36000 credits/h, and at most 300 in 30s" in plan
    assert "36000 credits/h, and at most 300 in 30s" in submitted.err
    assert mei.show(int(submitted.out))["state"] == "queued"
    assert "36000 credits/h" in mei("pools").out


def test_a_job_that_cannot_be_paid_for_is_refused_with_the_sums(priced):
    mei, li = funded(priced, "mei", 12), priced.user("li")
    flags = ("--time=40s", "--grace=0s")

    refusal = mei("run", *flags, "--", "true", status=125).err

    assert "may cost 40 credits, and 12 remain" in refusal
    assert "--time" in refusal
    assert "12 remain" in mei("run", "--dry-run", *flags, "--", "true", status=125).err
    problem = li.api.request("POST", "/jobs", {"command": ["true"]}).problem(402)
    assert problem["code"] == "over_budget"
    assert (mei.json("ls", "--all"), funds(mei)) == ([], (12, 0))


def test_the_whole_time_limit_is_held_and_the_rest_comes_back(priced):
    mei, gate = funded(priced, "mei", 1000), priced.gate()

    job = running(mei, gate, "--time=600s", "--grace=0s")

    assert funds(mei) == (1000, 600)
    refusal = mei("run", "--time=401s", "--", "true", status=125).err
    assert "400 remain, beside 600 that are held" in refusal
    gate.open()
    cost = mei.finish(job)["cost"]
    assert funds(mei) == (1000 - cost, 0)


def test_a_long_grace_time_is_no_free_time(priced):
    mei = funded(priced, "mei", 100)

    for grace in ("5m", "1d"):
        mei("run", "--time=1s", "--grace", grace, "--", "true", status=125)

    assert mei.json("ls", "--all") == []


def test_parallel_submissions_cannot_overspend(priced):
    mei = funded(priced, "mei", 100)
    priced.admin("admin", "drain")
    job = {"command": ["true"], "time": 30, "grace": 0}

    with ThreadPoolExecutor(12) as threads:
        replies = list(threads.map(lambda _: mei.api.request("POST", "/jobs", job), range(24)))

    assert sorted(reply.status for reply in replies) == [201] * 3 + [402] * 21
    assert funds(mei) == (100, 90)


def test_a_sweep_is_held_whole_or_not_submitted(priced):
    mei = funded(priced, "mei", 100)
    priced.admin("admin", "drain")
    flags = ("run", "-d", "--time=30s", "--grace=0s")

    mei(*flags, "--sweep=k=1,2,3,4", "--", "true", status=125)
    assert (mei.json("ls"), funds(mei)) == ([], (100, 0))

    mei(*flags, "--sweep=k=1,2,3", "--", "true")
    assert funds(mei) == (100, 90)


def test_jobs_without_a_time_limit_leave_room_for_each_other(priced):
    mei = funded(priced, "mei", 100)
    priced.admin("admin", "drain")

    mei("run", "-d", "--sweep=k=1,2,3,4,5", "--", "true")
    mei.submit("--", "true")

    assert len(mei.json("ls")) == 6
    assert 0 < funds(mei)[1] <= 100


def test_a_job_that_never_ran_gives_back_its_hold(priced):
    mei = funded(priced, "mei", 100)
    priced.admin("admin", "drain")
    first = mei.submit("--time=30s", "--grace=0s", "--", "true")
    second = mei.submit("--time=30s", "--grace=0s", "--after", first, "--", "true")
    priced.restart()
    assert funds(mei) == (100, 60)

    mei("stop", first)

    assert [mei.finish(job)["cost"] for job in (first, second)] == [0, 0]
    assert (funds(mei), statement(mei)) == ((100, 0), [("grant", 100, None)])


def test_a_request_that_is_sent_again_is_held_once(priced):
    mei = funded(priced, "mei", 100)
    priced.admin("admin", "drain")
    job, key = {"command": ["true"], "time": 60, "grace": 0}, {"Idempotency-Key": "once"}

    first, second = (mei.api.request("POST", "/jobs", job, key).json()["id"] for _ in range(2))

    assert (first, funds(mei)) == (second, (100, 60))
