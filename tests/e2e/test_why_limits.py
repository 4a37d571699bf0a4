"""`why` tells when a job really ran out of memory, of /dev/shm or of disk, in an image or not."""

import pytest

from containers import machine_fixture

machine = machine_fixture("machine", [("root", None)])


@pytest.fixture(params=["bare", "image"])
def flags(request, machine):
    return ["--image", machine.image if request.param == "image" else "none"]


def cause(sortie, *words):
    job = sortie.finish(sortie.submit(*words))
    if any("not enforced" in notice for notice in job["notices"]):
        pytest.skip("needs control groups that limit memory")
    assert job["state"] == "failed"
    return sortie.json("why", job["id"])["reason"]


@pytest.mark.parametrize(
    "after", ["", "|| { echo a worker is gone; exit 1; }"], ids=["it", "child"]
)
def test_the_out_of_memory_killer_is_named_with_the_limit(sortie, flags, after):
    line = f"head -c 400000000 /dev/zero | tr '\\0' x | tail -n 1 >/dev/null {after}"

    reason = cause(sortie, *flags, "--memory=32M", "-c", line)

    assert reason["code"] == "out_of_memory"
    assert "32 MiB" in reason["message"]
    assert "out-of-memory killer" in reason["message"]
    assert "--memory" in reason["hint"]


def test_a_kill_by_someone_else_is_not_put_down_to_the_limit(sortie, flags):
    reason = cause(sortie, *flags, "--memory=32M", "-c", "kill -KILL $$")

    assert "32 MiB" not in reason["message"]
    assert "KILL" in reason["message"]


def test_a_full_shm_is_told_from_a_full_disk(sortie, flags):
    reason = cause(sortie, *flags, "--shm=1M", "-c", "cat /dev/zero >/dev/shm/batch")

    assert reason["code"] == "shm_full"
    assert "No space left" in reason["message"]
    assert "--shm above 1" in reason["hint"]


def test_a_full_shm_is_seen_though_the_log_says_nothing(sortie, flags):
    line = "cat /dev/zero >/dev/shm/batch 2>/dev/null; kill -BUS $$"

    assert cause(sortie, *flags, "--shm=1M", "-c", line)["code"] == "shm_full"


def test_a_full_disk_is_named(sortie, machine, flags):
    machine.inside.run(f"mount -t tmpfs -o size=1M small {machine.shared}")
    mount = f"--mount={machine.shared}:scratch:rw"

    reason = cause(sortie, *flags, mount, "-c", "cat /dev/zero >scratch/checkpoint")

    assert reason["code"] == "disk_full"
    assert "No space left" in reason["message"]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (
            "echo \"ModuleNotFoundError: No module named 'cv2'\"; false",
            "--setup 'pip install opencv",
        ),
        ("cat /home/me/data.csv", "in an image the job sees only"),
    ],
    ids=["module", "file"],
)
def test_in_an_image_the_advice_is_for_images(sortie, machine, line, advice):
    assert advice in cause(sortie, "--image", machine.image, "-c", line)["hint"]
