"""Each project has a repository that plain git reaches with a token, and that jobs run from."""

import pytest

from office import clone, commit, git, push, within
from store_files import MIB, noise


@pytest.fixture
def mei(team):
    user = team.user("mei")
    team.project("vision", user)
    return within(user, "vision")


def test_what_one_member_pushes_another_clones(team, mei):
    raj = team.user("raj")
    mei("project", "member", "vision", "raj")
    assert clone(team, raj, "vision") == {}

    push(team, mei, "vision", {"train.py": "1", "lib/net.py": "2"})

    assert clone(team, raj, "vision") == {"train.py": "1", "lib/net.py": "2"}
    assert clone(team, mei, "mei") == {}
    assert f"{team.url}/git/vision.git" in raj("project", "show", "vision").out


@pytest.mark.parametrize("version", [0, 2])
def test_a_large_push_and_a_shallow_clone_work_in_each_protocol(team, mei, version):
    git(mei, "config", "--global", "protocol.version", version)
    commit(mei, {"small": "1"})
    # More than git sends with a length.
    push(team, mei, "vision", {"big": noise(1, 3 * MIB)})

    git(mei, "clone", "--depth=1", team.git_url("vision", mei), copy := mei.base / "copy")

    assert (copy / "big").read_bytes() == noise(1, 3 * MIB)
    assert git(mei, "rev-list", "--count", "HEAD", cwd=copy) == "1"


def test_a_clone_has_the_first_branch_whatever_its_name(team, mei):
    push(team, mei, "vision", {"train.py": "1"}, "master")

    assert clone(team, mei, "vision") == {"train.py": "1"}


@pytest.mark.parametrize("how", ["viewer", "public"])
def test_who_may_only_read_clones_and_cannot_push(team, mei, how):
    ana = team.user("ana")
    push(team, mei, "vision", {"train.py": "1"})
    git(ana, "ls-remote", team.git_url("vision", ana), status=None)
    if how == "viewer":
        mei("project", "member", "vision", "ana", "viewer")
    else:
        mei("project", "update", "vision", "--public")

    commit(ana, {"train.py": "2"})
    refusal = git(ana, "push", "--force", team.git_url("vision", ana), "main", status=None)

    assert "403" in refusal
    assert clone(team, ana, "vision") == {"train.py": "1"}


def test_git_needs_a_token_that_is_still_good(team, mei):
    push(team, mei, "vision", {"train.py": "1"})
    token = mei.api.request("POST", "/tokens", {"name": "git"}, status=201).json()["token"]
    url = team.git_url("vision", mei)
    assert "main" in git(mei, "ls-remote", url.replace(mei.token, token))

    mei.api.request("DELETE", "/tokens/git", status=204)

    for password in (token, "wrong"):
        refusal = git(mei, "ls-remote", url.replace(mei.token, password), status=None)
        assert "Authentication failed" in refusal
    assert "Username" in git(mei, "ls-remote", f"{team.url}/git/vision.git", status=None)


def test_a_job_runs_from_a_branch_a_tag_or_a_commit_and_not_from_the_folder(team, mei):
    push(team, mei, "vision", {"word": "first"})
    git(mei, "tag", "-m", "One", "v1")
    git(mei, "push", team.git_url("vision", mei), "v1")
    second = push(team, mei, "vision", {"word": "second"}, "topic/new")
    mei.write("word", "not pushed")

    for ref, word in {"main": "first", "v1": "first", second[:10]: "second"}.items():
        assert mei("run", "--git", ref, "--", "cat", "word").out == word
    job = mei.json("run", "--git=topic/new", "-c", "cat word")

    assert job["git"] == {"commit": second, "branch": "topic/new", "dirty": False}


def test_a_job_keeps_its_commit_when_the_branch_moves(team, mei):
    push(team, mei, "vision", {"word": "first"})
    team.admin("admin", "drain")
    job = mei.submit("--git=main", "--", "cat", "word")

    push(team, mei, "vision", {"word": "second"})
    team.admin("admin", "undrain")

    mei("wait", job)
    assert mei("logs", job).out == mei("rerun", job).out == "first"
    assert mei("rerun", job, "--git=main").out == "second"


def test_a_job_gets_the_commit_as_a_checkout_has_it(team, mei):
    mei.write("run.sh", "#!/bin/sh\ncat link 数据", 0o755)
    (mei.folder / "link").symlink_to("kept")
    files = {"kept": "$Format:%H$", "数据": "!", ".gitattributes": "kept export-ignore\n"}
    push(team, mei, "vision", files)

    assert mei("run", "--git=main", "--", "./run.sh").out == "$Format:%H$!"


def test_an_unknown_ref_is_refused_with_the_branches(team, mei):
    assert "push to it first" in mei("run", "--git=main", "--", "true", status=125).err
    elsewhere = push(team, mei, "mei", {"word": "own"})
    git(mei, "checkout", "--orphan", "fresh")
    push(team, mei, "vision", {"word": "shared"})

    for ref in ("mian", "--all", elsewhere):
        assert "it has main" in mei("run", f"--git={ref}", "--", "true", status=125).err
    assert mei.json("ls", "--all") == []
