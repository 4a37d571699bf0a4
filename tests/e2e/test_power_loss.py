"""A sample of the cuts that tests/campaigns/power.py makes, and proof that its check can fail."""

import dataclasses
import re
import sys

import pytest

from harness import BIN, ROOT

sys.path.append(str(ROOT / "tests/campaigns"))

from power import Trial, new_user, unrecorded
from power_work import record

PACK = r"packs/./\w+"
# One recording serves all.
pytestmark = pytest.mark.xdist_group("power")


@pytest.fixture(scope="module")
def recording():
    if BIN.parent.name == "threads":
        pytest.skip("the thread sanitizer does not start beside the library that records writes")
    # A job that starts after the cut copies its results from this user's folder.
    with new_user() as sortie:
        yield record(sortie)


def points(recording, kind, path=""):
    entries = enumerate(recording.entries)
    return [n for n, entry in entries if entry.kind == kind and re.fullmatch(path, entry.path)]


def test_the_journal_has_every_change_to_the_home(recording):
    assert recording.home["state.db"]
    assert unrecorded(recording) == []


def test_what_was_acknowledged_survives_a_power_cut(recording):
    cuts = points(recording, "acknowledged")

    assert len(cuts) == 9
    assert list(Trial(recording).faults(cuts)) == []


def test_a_power_cut_amid_writes_damages_nothing(recording):
    repacked = points(recording, "unlink", PACK)[-1]
    cuts = [
        max(n for n in points(recording, "write", PACK) if n < repacked),
        repacked,
        points(recording, "write", "logs/.*")[0],
        points(recording, "sync", r"logs/\d+/.*")[0],
        points(recording, "write", "state.db")[-1],
        points(recording, "write", "state.db-wal")[-1],
    ]

    assert list(Trial(recording).faults(cuts, variants=1)) == []


@pytest.mark.parametrize(
    ("unsynced", "complaint"),
    [
        (PACK, "is too short"),
        ("packs/.", "is missing"),
        (r"logs/\d+/.*", "job 1 is a success with 0 bytes of log"),
        ("state.db-wal", "data@1 is lost"),
    ],
)
def test_a_missing_sync_is_noticed(recording, unsynced, complaint):
    start = points(recording, "asked")[0]
    dropped = [n for n in points(recording, "sync", unsynced) if n > start]
    entries = [entry for n, entry in enumerate(recording.entries) if n not in dropped]
    careless = dataclasses.replace(recording, entries=entries)

    faults = Trial(careless).faults(points(careless, "acknowledged"))

    assert complaint in next(faults, "no fault")
