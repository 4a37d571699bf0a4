"""Grants, who pays, the statement, usage, and a ledger that always balances."""

import contextlib
import csv
import random
import sqlite3

import pytest

from attempts import RUNNER, processes_named
from harness import kill
from office import FLAVORS, funded, funds, grant, office_fixtures, seconds_of, statement
from store_files import assert_sound

office, priced = office_fixtures()


def test_only_an_administrator_grants_credits(priced):
    mei = priced.user("mei")

    mei("admin", "credits", "grant", "mei", 100, status=1)
    grant(priced, "mei", 12.5, "-m", "欢迎")

    assert mei.json("credits")["balance"] == 12.5
    assert [entry["note"] for entry in mei.json("credits", "statement")] == ["欢迎"]
    assert "+12.5" in mei("credits", "statement").out


def test_tenths_add_up_exactly(priced):
    mei = priced.user("mei")

    for amount in ("0.1", "0.2", "0.000001"):
        grant(priced, "mei", amount)

    assert funds(mei) == (0.300001, 0)


def test_a_grant_of_no_sensible_amount_or_to_nobody_is_refused(priced):
    mei = priced.user("mei")

    for amount in ("ten", "1e3", "0.0000001", "1000000001", ""):
        priced.admin("admin", "credits", "grant", "mei", amount, status=2)
    for amount in (0, 1e30, -1e30, "5", None):
        priced.api.request("POST", "/projects/mei/grants", {"amount": amount}).problem(400)
    priced.admin("admin", "credits", "grant", "stranger", 5, status=1)

    assert statement(mei) == []


def test_a_grant_that_is_sent_again_counts_once(priced):
    mei = priced.user("mei")

    for _ in range(2):
        key = {"Idempotency-Key": "once"}
        priced.api.request("POST", "/projects/mei/grants", {"amount": 5}, key, status=200)

    assert statement(mei) == [("grant", 5, None)]


def test_only_what_is_not_held_can_be_taken_back(priced):
    mei = funded(priced, "mei", 100)
    priced.admin("admin", "drain")
    mei.submit("--time=60s", "--grace=0s", "--", "true")

    assert "only 40" in priced.admin("admin", "credits", "grant", "mei", -41, status=1).err
    grant(priced, "mei", -40)

    assert funds(mei) == (60, 60)


def test_a_project_pays_once_it_has_been_granted_credits(priced):
    mei, raj = priced.user("mei"), funded(priced, "raj", 100)
    priced.project("vision", mei, member=raj)
    own = raj.json("run", "--project=vision", "-c", "true")["cost"]

    grant(priced, "vision", 50)
    shared = raj.json("run", "--project=vision", "-c", "true")["cost"]

    assert funds(raj) == (100 - own, 0)
    assert funds(raj, project="vision") == funds(mei, project="vision") == (50 - shared, 0)
    assert raj.json("credits", "--project=vision")["project"] == "vision"


def test_a_viewer_neither_sees_nor_spends_a_projects_credits(priced):
    mei, raj = funded(priced, "mei", 100), priced.user("raj")
    mei("project", "member", "mei", "raj", "viewer")

    raj("credits", "--project=mei", status=1)
    raj("credits", "statement", "--project=mei", status=1)
    raj("run", "--project=mei", "--", "true", status=125)

    assert funds(mei) == (100, 0)


def test_the_statement_comes_in_pages_with_the_newest_first(priced):
    mei = priced.user("mei")
    for amount in range(1, 6):
        grant(priced, "mei", amount)

    first = mei.api.get("/credits/statement", limit=3)
    second = mei.api.get("/credits/statement", limit=3, cursor=first["next"])

    assert [entry["amount"] for entry in first["entries"] + second["entries"]] == [5, 4, 3, 2, 1]
    assert second["next"] is None
    assert [entry["amount"] for entry in mei.json("credits", "statement", "--limit=2")] == [5, 4]


def usage(user, *flags):
    rows = csv.DictReader(user("credits", "usage", "--csv", *flags).out.splitlines())
    return {(row.pop("user"), row.pop("project")): row for row in rows}


def test_usage_comes_as_csv_by_user_and_project(priced):
    mei, raj = funded(priced, "mei", 1000), funded(priced, "raj", 1000)
    priced.project("vision", mei, member=raj)
    mei("run", "--", "true")
    raj("run", "--", "true")
    jobs = [raj.json("run", "--project=vision", "--gpus=1", "-c", "true") for _ in range(2)]

    everyone = usage(priced.admin)

    seconds = sum(map(seconds_of, jobs))
    assert {key: float(text) for key, text in everyone["raj", "vision"].items()} == {
        "jobs": 2,
        "seconds": seconds,
        "free_seconds": 0,
        "cpu_seconds": 2 * seconds,
        "gpu_seconds": seconds,
        "credits": 10 * seconds,
    }
    assert list(everyone) == [("mei", "mei"), ("raj", "raj"), ("raj", "vision")]
    assert list(usage(mei)) == [("mei", "mei"), ("raj", "vision")]
    assert list(usage(raj)) == [("raj", "raj"), ("raj", "vision")]
    assert usage(priced.admin, "--from=2001-01-01", "--to=2200-01-01") == everyone
    assert usage(priced.admin, "--to=2001-01-01") == usage(mei, "--from=2200-01-01") == {}
    assert "not a date" in mei("credits", "usage", "--from=May", status=2).err


def test_check_finds_a_ledger_that_does_not_balance(priced):
    funded(priced, "mei", 100)
    assert_sound(priced.admin)
    priced.admin("server", "stop")
    with contextlib.closing(sqlite3.connect(priced.admin.home / "state.db")) as database, database:
        database.execute("UPDATE balances SET amount = amount + 1 WHERE amount > 0")

    assert "does not balance" in priced.admin("server", "check", status=1).err


@pytest.mark.parametrize("seed", [1, 2])
def test_the_ledger_balances_after_a_random_campaign(office, seed):
    dice = random.Random(seed)
    team = office(flavors=FLAVORS, credits={"rewards": {"job": 0.5}})
    users = [funded(team, name, 60) for name in ("mei", "raj")]
    team.project("vision", users[0], member=users[1])
    grant(team, "vision", 60)
    granted, jobs = 180, []
    for _ in range(30):
        user, roll = dice.choice(users), dice.random()
        if roll < 0.55 or not jobs:
            job = {
                "script": dice.choice(["true", "false", "sleep 0.3"]),
                "flavor": dice.choice(list(FLAVORS)),
                "time": dice.choice([None, 1, 5]),
                "retries": dice.randrange(2),
                "grace": 0,
            }
            project = dice.choice([user.name, "vision"])
            reply = user.api.request("POST", "/jobs", job, project=project)
            assert reply.status in (201, 402), reply.body
            jobs += [reply.json()["id"]] if reply.status == 201 else []
        elif roll < 0.7:
            team.admin("stop", dice.choice(jobs), status=None)
        elif roll < 0.8:
            grant(team, user.name, 7.25)
            granted += 7.25
        elif roll < 0.9:
            for runner in processes_named(team.admin, RUNNER)[:1]:
                kill(runner)
        else:
            team.restart()

    ended = [team.api.wait(job) for job in jobs]

    earned = left = 0
    for account in ("mei", "raj", "vision"):
        entries = statement(team, project=account)
        balance, held = funds(team, project=account)
        assert (balance, held) == (sum(amount for _, amount, _ in entries), 0)
        assert balance >= 0
        earned += sum(amount for kind, amount, _ in entries if kind == "reward")
        left += balance
    spent = sum(job["cost"] for job in ended)
    assert granted + earned == left + spent
    assert spent == sum(row["cost"] for row in team.api.get("/credits/usage")["usage"]) > 0
    assert_sound(team.admin)
