"""Accounts that are mapped to Unix users, and each user's cache."""

import pytest

import lab as labs
from harness import wait_until
from lab import BOTH_ENDS, EACH_RUNTIME, ROOT, hold, lab_fixture

lab = lab_fixture("lab", EACH_RUNTIME)
where = labs.with_and_without_image
root_only = pytest.mark.parametrize("lab", ROOT, indirect=True, ids=["root"])
both_ends = pytest.mark.parametrize("lab", BOTH_ENDS, indirect=True, ids=["root", "lone"])

MEI, LI, GROUP = 4301, 4302, 4400


def mapped(lab, name="mei", number=MEI, groups=()):
    """The account's command line, and its home."""
    home = lab.unix_user(name, number, groups)
    return lab.user(name, "--unix-user", name), home


def test_a_mapped_user_works_in_their_home_as_themselves_and_sees_no_other(lab, where):
    other = lab.unix_user("li", LI)
    other.chmod(0o755)
    mei, home = mapped(lab)

    result = mei("run", *where, "-c", f"cat {home}/notes\ntouch {home}/new\ntest ! -e {other}")

    assert result.out == "of mei\n"
    made = (home / "new").stat()
    assert (made.st_uid, made.st_gid) == (MEI, MEI)


def test_without_an_image_the_conda_in_their_home_runs(lab):
    mei, home = mapped(lab)
    tool = lab.folder("homes/mei/conda/bin", conda="#!/bin/sh\nid -un; id -u; echo $HOME\n")
    (tool / "conda").chmod(0o755)

    assert mei("run", "-c", "~/conda/bin/conda").out.split() == ["mei", str(MEI), str(home)]


def test_shared_folders_are_for_mapped_users_with_the_rights_of_their_groups(lab, where):
    data = lab.folder("data", 0o777, notes="data\n")
    group = lab.folder("group", 0o770, notes="group\n")
    lab.inside.run(f"chgrp {GROUP} {group}")
    lab.configure(shared=[data, f"{group}:rw"])
    mei, li = mapped(lab, groups=[GROUP])[0], mapped(lab, "li", LI)[0]

    result = mei("run", *where, "-c", f"cat {data}/notes {group}/notes\ntouch {group}/new")

    assert result.out == "data\ngroup\n"
    assert "Read-only" in mei("run", *where, "--", "touch", data / "new", status=1).err
    assert "Permission denied" in li("run", *where, "--", "cat", group / "notes", status=1).err
    lab.user("guest")("run", *where, "-c", f"test ! -e {data} && test ! -e {group}")


@root_only
def test_a_mapped_user_may_mount_from_their_own_home_alone(lab):
    mei, home = mapped(lab)
    li, _ = mapped(lab, "li", LI)
    flags = ("run", f"--mount={home}/notes:/notes", "--", "cat", "/notes")

    assert mei(*flags).out == "of mei\n"
    assert "not among" in li(*flags, status=125).err


@root_only
def test_a_mount_does_not_pass_a_folder_that_is_closed_to_the_user(lab):
    inner = lab.folder("shared/closed/inner", notes="private")
    inner.parent.chmod(0o700)

    result = mapped(lab)[0]("run", f"--mount={inner}:/in", "--", "cat", "/in/notes", status=125)

    assert (result.out, "Permission denied" in result.err) == ("", True)


@root_only
def test_taking_the_mapping_away_takes_the_home_and_leaves_a_cache_that_works(lab):
    mei, home = mapped(lab)
    mei("run", "-c", "mkdir $HF_HOME; touch $HF_HOME/old")

    lab.admin("admin", "user", "update", "mei", "--unix-user=")

    line = f"test ! -e {home}\nmkdir -p $HF_HOME\ntouch $HF_HOME/new\nid -u"
    assert mei("run", "-c", line).out == f"{lab.host_id}\n"


@root_only
@pytest.mark.parametrize(("name", "words"), [("root", "as root"), ("absent", "has no user")])
def test_no_account_is_mapped_to_root_or_to_a_user_who_is_not_there(lab, name, words):
    assert words in lab.admin("admin", "user", "add", "mei", "--unix-user", name, status=1).err
    assert "mei" not in lab.admin("admin", "user", "ls").out


@pytest.mark.parametrize("lab", [("lone", None)], indirect=True, ids=["lone"])
def test_an_ordinary_users_server_says_that_it_cannot_map(lab):
    result = lab.admin("admin", "user", "add", "mei", "--unix-user", "tester", status=1)

    assert "runs as root" in result.err


@both_ends
def test_the_caches_of_libraries_default_to_the_users_own(lab, where):
    mei = lab.user("mei")
    line = "echo $SORTIE_CACHE_DIR $HF_HOME $PIP_CACHE_DIR $TORCH_HOME"

    cache, *folders = mei("run", *where, "-c", line).out.split()

    assert folders == [f"{cache}/{name}" for name in ("huggingface", "pip", "torch")]
    assert mei("run", *where, "-e", "HF_HOME=/tmp/hf", "-c", "echo $HF_HOME").out == "/tmp/hf\n"


@both_ends
def test_the_cache_lasts_with_and_without_an_image_and_is_one_users_alone(lab):
    mei = lab.user("mei")
    mei("run", "-c", "mkdir -m 700 $HF_HOME; echo weights >$HF_HOME/model")

    assert mei("run", "--image", lab.machine.image, "-c", "cat $HF_HOME/model").out == "weights\n"
    assert lab.user("li")("run", "-c", "ls -A $SORTIE_CACHE_DIR").out == ""


@both_ends
def test_the_cache_counts_against_the_quota_until_it_is_cleared(lab):
    mei = lab.user("mei")
    lab.admin("admin", "quota", "mei", "--storage=1M")

    mei("run", "-c", "mkdir $TORCH_HOME; head -c 2000000 /dev/urandom >$TORCH_HOME/model")

    wait_until(lambda: mei.json("whoami")["storage"] >= 2_000_000, "the cache to be counted")
    assert "sortie cache clear" in mei("run", "--", "true", status=125).err
    mei("cache", "clear", "-y")
    assert mei("run", "-c", "ls -A $SORTIE_CACHE_DIR").out == ""


@root_only
def test_the_cache_is_not_cleared_under_a_running_job(lab):
    mei = lab.user("mei")
    job, _ = hold(mei, lab, "touch $SORTIE_CACHE_DIR/kept")

    assert f"job {job}" in mei("cache", "clear", "-y", status=1).err
    assert mei("run", "-c", "ls $SORTIE_CACHE_DIR").out == "kept\n"
