"""A large folder is not listed again while its own times stand, and yet no change is missed."""

import pytest

from attempts import wait_until_cleared
from harness import settle

LIST = "find lib -type f ! -name 'm*'"


@pytest.fixture
def large(sortie):
    """Both the client's index and the runner's have recorded the times of its folders."""
    for number in range(1100):
        sortie.write(f"lib/part{number % 2}/m{number}", str(number))
    sortie.write("lib/part1/hidden")
    sortie.write(".sortieignore", "hidden\n")
    for turn in range(3):
        settle(*sortie.folder.glob("lib/*"), *sortie.home.glob("nodes/*/spare/*/work/lib/*"))
        sortie.write("turn", str(turn))
        sortie("run", "--", "true")
        wait_until_cleared(sortie)
    return sortie


def test_a_new_file_arrives_and_a_removed_one_does_not(large):
    large.write("lib/part0/new")
    (large.folder / "lib/part0/m0").unlink()
    settle(large.folder / "lib/part0")

    assert large("run", "-c", f"{LIST}; test ! -e lib/part0/m0").out == "lib/part0/new\n"


def test_a_file_arrives_once_it_is_no_longer_ignored(large):
    large.write(".sortieignore", "m0\n")
    assert large("run", "-c", f"{LIST}; test ! -e lib/part0/m0").out == "lib/part1/hidden\n"

    large.write(".sortieignore", "hidden\n")
    assert large("run", "--", "cat", "lib/part0/m0").out == "0"


def test_what_a_job_changes_or_adds_is_a_result_and_gone_for_the_next(large):
    job = large.json("run", "-c", "echo changed >lib/part0/m2; echo new >lib/part1/new")["id"]
    wait_until_cleared(large)

    assert large.result(job, "workdir/lib/part0/m2") == b"changed\n"
    assert large.result(job, "workdir/lib/part1/new") == b"new\n"
    assert large("run", "-c", f"{LIST}; cat lib/part0/m2").out == "2"
