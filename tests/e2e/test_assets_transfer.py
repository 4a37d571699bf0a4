"""An add or a get that is cut off goes on, and what changes under an add makes no version."""

import contextlib

import pytest

from assets import MiB, add, fetched, lay_out, listed, noise, tree_of
from harness import PATIENCE, wait_until
from relay import Relay
from test_code_transfer import RESUMED_UPLOAD, SIZE, run_through

interruptions = pytest.mark.parametrize("interruption", ["connection", "client"])


@pytest.fixture
def relay(sortie):
    sortie("server", "start")
    with contextlib.closing(Relay(sortie)) as between:
        yield between


@pytest.fixture(scope="module")
def shards():
    return {f"shard-{n}": noise(SIZE // 2, seed=n) for n in range(2)}


def stalled_add(sortie, relay, folder):
    """An add that waits in the middle of its first file."""
    relay.limit = MiB
    client = sortie.start("dataset", "add", "set", folder, env=relay.env)
    wait_until(relay.at_limit, "the start of the transfer")
    return client


@interruptions
def test_a_cut_add_resumes(sortie, relay, shards, interruption):
    folder = lay_out(sortie, shards)

    run_through(sortie, relay, "dataset", "add", "set", folder, interruption=interruption)

    assert SIZE < relay.carried["up"] < RESUMED_UPLOAD
    assert listed(sortie, "--all") == ["set@1"]
    assert fetched(sortie, "set") == shards


@interruptions
def test_a_cut_get_resumes(sortie, relay, interruption):
    tree = {"whole": noise(SIZE)}
    add(sortie, "set", tree)

    run_through(sortie, relay, "dataset", "get", "set", "-o", "out", interruption=interruption)

    assert SIZE < relay.carried["down"] < 1.25 * SIZE
    assert tree_of(sortie.folder / "out") == tree


def test_a_single_file_is_fetched_without_the_rest(sortie, relay):
    add(sortie, "set", {"big": noise(2 * MiB), "small": b"small"})

    sortie("dataset", "get", "set", "small", env=relay.env)

    assert 0 < relay.carried["down"] < 10_000


@pytest.mark.parametrize("change", ["overwritten", "appended to", "cut"])
def test_a_file_that_changes_during_an_add_makes_no_version(sortie, relay, shards, change):
    folder = lay_out(sortie, {"shard": shards["shard-0"]})
    client = stalled_add(sortie, relay, folder)

    with (folder / "shard").open(
        {"overwritten": "r+", "appended to": "a", "cut": "w"}[change]
    ) as f:
        f.write("changed")
    assert listed(sortie) == []
    relay.limit = float("inf")

    assert b"'shard' changed while it was read" in client.communicate(timeout=PATIENCE)[1]
    assert (client.returncode, listed(sortie)) == (1, [])
    sortie("dataset", "add", "set", folder)
    assert fetched(sortie, "set@1") == tree_of(folder)
