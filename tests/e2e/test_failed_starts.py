"""A job that cannot start gives back all that was set aside for it."""

import shutil

import pytest

from harness import wait_until
from image_views import saying
from oci_images import busybox
from office import FLAVORS, funded, funds, office_fixtures, statement

office, _ = office_fixtures()

ON_A_CARD = ["--no-code", "--gpus=1", "--time=10m"]
HOLD = 600 * FLAVORS["card"]["price"] // 3600


@pytest.mark.parametrize("lost", ["mount", "dataset", "image"])
def test_its_device_quota_and_credits_return_and_the_next_job_runs(sortie, office, lost):
    data = sortie.write("allowed/data/file", "text").parent
    team = office(flavors=FLAVORS, isolation={"allow": [data.parent]})
    mei = funded(team, "mei", 2 * HOLD)
    team.admin("admin", "quota", "mei", "--jobs=1", "--gpus=1")
    mei("dataset", "add", "set", data)
    team.admin("admin", "drain", "local")
    image = saying("word").save(data.parent / "layout")
    needs = {"mount": f"{data}:/data", "dataset": "set", "image": image}
    doomed = mei.submit(*ON_A_CARD, f"--{lost}={needs[lost]}", "--", "true")
    following = mei.submit(*ON_A_CARD, "--", "true")
    assert funds(mei) == (2 * HOLD, 2 * HOLD)

    shutil.rmtree(data)
    for pack in sortie.home.glob("packs/*/*"):
        pack.unlink()
    team.admin("admin", "undrain", "local")

    failed, ran = mei.json("wait", doomed, following, status=125)
    assert (failed["state"], failed["started_at"], failed["cost"]) == ("failed", None, 0)
    assert ran["state"] == "succeeded"
    assert funds(mei) == (2 * HOLD - ran["cost"], 0)
    assert [job for kind, _, job in statement(mei) if kind == "charge"] == [following]
    wait_until(lambda: [d["state"] for d in mei.json("devices")] == ["free"] * 2, "free devices")


def test_a_pull_that_fails_holds_nothing_and_the_next_job_runs(office, registry):
    team = office(flavors=FLAVORS, registries={registry.host: {"insecure": True}})
    mei = funded(team, "mei", HOLD)
    team.admin("admin", "quota", "mei", "--jobs=1", "--gpus=1")
    name = registry.add(saying("word"))
    registry.faults[busybox().digest] = lambda content: content[::-1]

    refusal = mei("run", *ON_A_CARD, "--image", name, "--", "true", status=125).err

    assert name in refusal and "match" in refusal
    assert funds(mei) == (HOLD, 0)
    assert [device["state"] for device in mei.json("devices")] == ["free"] * 2
    assert mei("run", *ON_A_CARD, "--", "echo", "next").out == "next\n"
