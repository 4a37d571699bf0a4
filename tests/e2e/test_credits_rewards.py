"""Rewards come for what is configured, under a daily cap, and cannot be farmed."""

import pytest

from harness import wait_until
from office import begin_next_day, funds, git, office_fixtures, push, statement
from store_files import add

office, priced = office_fixtures()


def earned(user):
    return funds(user)[0]


def do_everything(team, mei):
    team.project("library", team.user("li"), public=True)
    mei("run", "--", "true")
    mei("project", "create", "vision", "--public")
    mei("project", "fork", "library")
    add(mei, "digits", {"a": b"1"})
    add(mei, "lenet", {"w": b"2"}, "model")
    push(team, mei, "vision", {"train.py": "1"})


def test_each_configured_deed_earns_its_reward(office):
    rewards = {"job": 1, "public_project": 2, "fork": 4, "dataset": 8, "model": 16, "push": 32}
    team = office(credits={"rewards": rewards})
    mei = team.user("mei")

    do_everything(team, mei)

    wait_until(lambda: earned(mei) >= 32, "the reward for the push")
    entries = mei.json("credits", "statement")
    assert sorted((entry["note"], entry["amount"]) for entry in entries) == sorted(rewards.items())


def test_by_default_nothing_is_rewarded_or_free(team):
    mei = team.user("mei")

    do_everything(team, mei)

    assert (statement(mei), mei.json("credits")["free_time"]) == ([], 0)


def test_the_daily_cap_holds_across_deeds_and_restarts(office):
    rewards = {"dataset": {"credits": 4, "per_day": 10}, "public_project": 4}
    team = office(credits={"rewards": rewards, "daily_earning_cap": 10})
    mei, raj = team.user("mei"), team.user("raj")
    mei("project", "create", "vision", "--public")
    team.restart()

    for number in range(4):
        add(mei, f"set-{number}", {"a": b"%d" % number})
    add(raj, "digits", {"a": b"1"})

    assert [amount for _, amount, _ in statement(mei)] == [4, 4, 2]
    assert earned(raj) == 4


def test_the_next_day_has_a_new_cap_but_pays_for_nothing_that_was_done_before(office):
    team = office(credits={"rewards": {"job": 1, "public_project": 5}, "daily_earning_cap": 1})
    mei = team.user("mei")
    mei("run", "--", "true")
    mei("project", "create", "vision", "--public")

    begin_next_day(team)
    for flag in ("--private", "--public"):
        mei("project", "update", "vision", flag)
    assert earned(mei) == 1
    mei("run", "--", "true")

    assert earned(mei) == 2


def test_a_deed_is_rewarded_only_so_often_a_day(office):
    team = office(credits={"rewards": {"dataset": {"credits": 1, "per_day": 2}}})
    mei = team.user("mei")

    for number in range(4):
        add(mei, f"set-{number}", {"a": b"%d" % number})

    assert earned(mei) == 2


@pytest.fixture
def generous(office):
    """Neither cap would stop anyone."""
    deeds = ("job", "public_project", "fork", "push", "dataset", "model")
    return office(credits={"rewards": {deed: {"credits": 1, "per_day": 100} for deed in deeds}})


def test_only_the_first_job_of_a_day_that_succeeds_earns(generous):
    mei = generous.user("mei")
    mei("run", "--", "false", status=1)
    assert earned(mei) == 0

    mei("rm", "-y", mei.json("run", "-c", "true")["id"])
    mei("run", "--", "true")

    assert earned(mei) == 1


def test_publishing_a_project_again_or_anew_earns_nothing(generous):
    mei = generous.user("mei")
    mei("project", "create", "vision")
    assert earned(mei) == 0

    for flag in ("--public", "--public", "--private", "--public"):
        mei("project", "update", "vision", flag)
    mei("project", "fork", "vision", "copy", "--public")
    mei("project", "rm", "vision", "-y")
    mei("project", "create", "speech", "--public")

    assert earned(mei) == 1


@pytest.mark.parametrize("kind", ["dataset", "model"])
def test_adding_the_same_again_or_after_a_removal_earns_nothing(generous, kind):
    mei = generous.user("mei")

    for name in ("digits", "digits", "copy"):
        add(mei, name, {"a": b"1"}, kind)
    for name in ("digits", "copy"):
        mei(kind, "rm", name, "-y")
    add(mei, "letters", {"a": b"2"}, kind)

    assert earned(mei) == 1


def test_forking_again_or_ones_own_fork_earns_nothing(generous):
    mei = generous.user("mei")
    generous.project("library", generous.user("li"), public=True)

    mei("project", "fork", "library", "first")
    mei("project", "fork", "first", "second")
    mei("project", "rm", "first", "-y")
    mei("project", "fork", "library", "third")

    assert earned(mei) == 1


def test_forking_a_project_that_is_removed_and_made_again_earns_nothing(generous):
    mei, li = generous.user("mei"), generous.user("li")

    for _ in range(2):
        generous.project("library", li, public=True)
        mei("project", "fork", "library", "copy")
        mei("project", "rm", "copy", "-y")
        li("project", "rm", "library", "-y")

    assert earned(mei) == 1


def test_pushing_the_same_files_again_earns_nothing(generous):
    mei = generous.user("mei")
    generous.project("vision", mei)
    url = generous.git_url("mei", mei)
    push(generous, mei, "mei", {"train.py": "1"})

    git(mei, "push", url, ":main")
    git(mei, "push", url, "main", "main:other")
    git(mei, "push", generous.git_url("vision", mei), "main")
    git(mei, "commit", "--amend", "-m", "Say it differently")
    git(mei, "push", "--force", url, "main")
    push(generous, mei, "mei", {})

    assert earned(mei) == 1
