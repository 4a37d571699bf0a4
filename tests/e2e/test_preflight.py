"""What an image needs is held against each device before a job waits."""

import pytest

from containers import machine_fixture
from oci_images import ARCHITECTURE, FOREIGN_ARCHITECTURE, busybox_image, file, script, symlink
from smi_tools import Driver, wait_for_reason

machine = machine_fixture("machine", [("root", None)])

K80 = {"vendor": "nvidia", "model": "K80", "driver": "470.57.02"}
V100 = {"vendor": "nvidia", "model": "V100", "driver": "440.33", "capability": "7.0"}
T4 = {"vendor": "nvidia", "model": "Tesla T4", "driver": "470.57.02"}
RTX = {"vendor": "nvidia", "model": "GeForce RTX 3090", "driver": "470.57.02"}
A100 = {"vendor": "nvidia", "model": "A100", "driver": "535.104.05"}
H100 = {"vendor": "nvidia", "model": "H100", "driver": "580.65.06"}
BI_V100 = {"vendor": "iluvatar", "model": "BI-V100", "driver": "4.2.0", "cuda": "10.2"}
T20 = {"vendor": "enflame", "model": "T20"}
REQUIRE = "NVIDIA_REQUIRE_CUDA"
CUDA_12 = {REQUIRE: "cuda>=12.1 brand=tesla,driver>=470,driver<471", "CUDA_VERSION": "12.1.1"}


def prepare(machine, cards, env, *entries):
    machine.configure(devices=cards)
    machine.image = busybox_image(machine.sortie, *entries, env=env)


def dry_run(machine, *flags):
    return machine.sortie.json("run", "--dry-run", "--image", machine.image, *flags, "-c", "true")


def placed_on(machine, *flags):
    job = machine.sortie.finish(machine.submit(*flags, "--", "true"))
    assert job["state"] == "succeeded", job["reason"]
    return [device["id"] for device in job["history"][-1]["devices"]]


@pytest.mark.parametrize(
    ("card", "env", "numbers"),
    [
        (V100, CUDA_12, ["12.1", "440.33", "10.2"]),
        (RTX, CUDA_12, ["12.1", "470.57.02", "11.4"]),
        (A100, {REQUIRE: "cuda>=12.10"}, ["12.10", "12.2"]),
        (V100, {"CUDA_VERSION": "11.8.0"}, ["11.8", "450", "440.33"]),
        (A100, {"CUDA_VERSION": "13.0"}, ["13.0", "580", "535.104.05"]),
        (A100, {"NVIDIA_REQUIRE_DRIVER": "driver>=550"}, ["550", "535.104.05"]),
        (A100, {REQUIRE: "cuda>=11.0", "NVIDIA_REQUIRE_ARCH": "arch>=9.0"}, ["9.0", "8.0"]),
        (V100 | {"driver": "580.65.06"}, {"CUDA_VERSION": "13.0.1"}, ["7.5", "7.0"]),
        (K80, CUDA_12, ["5.0", "3.7"]),
    ],
)
def test_an_image_that_cannot_run_is_refused_with_both_numbers(sortie, machine, card, env, numbers):
    prepare(machine, [card], env)

    refusal = machine.run("--gpus=1", "--", "true", status=125).err

    assert [number for number in numbers if number not in refusal] == [], refusal
    assert "hint: take a" in refusal
    assert sortie.json("ls", "--all") == []


@pytest.mark.parametrize(
    ("card", "env"),
    [
        (A100, CUDA_12),
        (A100, {REQUIRE: "cuda>=12.2"}),
        (H100, {REQUIRE: "cuda>=9.2"}),
        (T4, {REQUIRE: "cuda>=11.8 brand=tesla,driver>=470,driver<471"}),
        (V100, CUDA_12 | {"NVIDIA_DISABLE_REQUIRE": "true"}),
        (A100, {"NVIDIA_REQUIRE_JETPACK": "cuda>=99"}),
        (A100, {"TORCH_CUDA_ARCH_LIST": "7.0 7.5+PTX"}),
        (BI_V100, {"CUDA_VERSION": "12.1"}),
        (V100, {}),
    ],
)
def test_an_image_that_suits_draws_no_warning(machine, card, env):
    prepare(machine, [card], env)

    assert dry_run(machine, "--gpus=1")["warnings"] == []


@pytest.mark.parametrize(
    ("card", "env", "words"),
    [
        (H100, {"TORCH_CUDA_ARCH_LIST": "7.0;8.0;8.6"}, ["7.0;8.0;8.6", "9.0"]),
        (A100, {"CUDA_VERSION": "12.4.1"}, ["12.4", "12.2"]),
        (H100, {"CUDA_VERSION": "10.2"}, ["10.2", "11.8"]),
        ({"vendor": "nvidia", "model": "A100"}, {REQUIRE: "cuda>=12.1"}, ["too little is known"]),
        (A100, {REQUIRE: "cuda>=soon"}, ["cuda>=soon"]),
        (T20, CUDA_12, ["made for nvidia", "enflame"]),
        (BI_V100, CUDA_12, ["made for nvidia", "iluvatar"]),
        (A100, {"ROCM_VERSION": "6.0"}, ["made for amd"]),
    ],
)
def test_what_is_only_a_hint_warns_and_the_job_runs(sortie, machine, card, env, words):
    prepare(machine, [card], env)

    result = machine.run("--gpus=1", "--", "echo", "ran")

    assert result.out == "ran\n"
    for said in result.err, sortie("why", 1).out:
        assert [word for word in words if word not in said] == [], said


def test_cuda_that_came_with_a_python_package_is_a_hint(machine):
    folder = "usr/lib/python3.11/site-packages/nvidia_cuda_runtime_cu12-12.4.127.dist-info"
    facts = file(f"{folder}/METADATA", "Name: nvidia-cuda-runtime-cu12\nVersion: 12.4.127\n")
    python = script("usr/bin/python3.11", ""), symlink("usr/bin/python3", "python3.11")
    prepare(machine, [V100], {}, facts, *python)

    (warning,) = dry_run(machine, "--gpus=1")["warnings"]

    assert "12.4" in warning
    assert "440.33" in warning


def test_a_job_without_devices_may_use_any_cuda_image(machine):
    prepare(machine, [V100], CUDA_12)

    assert machine.run("--gpus=0", "--", "echo", "ran").out == "ran\n"


def test_the_check_can_be_turned_off_for_one_job(machine):
    prepare(machine, [V100], CUDA_12)

    assert placed_on(machine, "--gpus=1", "-eNVIDIA_DISABLE_REQUIRE=1") == ["nvidia:0"]


@pytest.mark.parametrize("through", ["tool", "library"])
def test_a_discovered_driver_counts_with_the_cuda_that_it_reports(sortie, machine, through):
    Driver(sortie, "nvidia", through=through, version="565.57.01", cuda="12.7")
    sortie.configure("pools: {local: {}}")

    machine.image = busybox_image(sortie, env={REQUIRE: "cuda>=12.7"})
    assert dry_run(machine, "--gpus=1")["warnings"] == []
    machine.image = busybox_image(sortie, env={REQUIRE: "cuda>=12.8"})
    assert "up to 12.7" in machine.run("--gpus=1", "--", "true", status=125).err


def test_in_a_mixed_pool_a_job_goes_only_where_its_image_can_run(machine):
    prepare(machine, [T20, V100, A100, V100], CUDA_12)

    assert placed_on(machine, "--gpus=1") == ["nvidia:1"]
    for gpus in "2", "V100:1":
        assert "440.33" in machine.run("--gpus", gpus, "--", "true", status=125).err


def test_an_image_of_one_vendor_goes_to_that_vendors_cards(machine):
    prepare(machine, [A100, BI_V100], {"COREX_VERSION": "4.2.0", "CUDA_VERSION": "10.2"})

    assert placed_on(machine, "--gpus=1") == ["iluvatar:0"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_job_waits_for_the_card_that_suits_while_another_is_free(sortie, machine, gate, restart):
    prepare(machine, [V100, A100], CUDA_12)
    sortie.wait_for(sortie.submit("--gpus=A100", "-c", gate), "running")
    job = machine.submit("--gpus=1", "--", "true")
    if restart:
        sortie.kill_server()

    wait_for_reason(sortie, job, "0 of the 1 that suit it")
    sortie("run", "--gpus=1", "--", "true")

    gate.open()
    assert [each["id"] for each in sortie.finish(job)["history"][0]["devices"]] == ["nvidia:1"]


def test_a_rerun_is_checked_against_the_present_driver(sortie, machine):
    prepare(machine, [A100], CUDA_12)
    machine.run("--gpus=1", "--", "true")
    sortie("server", "stop")

    machine.configure(devices=[V100])

    assert "440.33" in sortie("rerun", 1, status=125).err


def test_an_image_for_other_processors_is_refused_with_both_names(sortie, machine):
    machine.image = busybox_image(sortie, architecture=FOREIGN_ARCHITECTURE)

    refusal = machine.run("--", "true", status=125).err

    assert FOREIGN_ARCHITECTURE in refusal
    assert ARCHITECTURE in refusal
    assert sortie.json("ls", "--all") == []


def test_a_dry_run_shows_devices_and_warnings_and_fails_where_the_job_would(sortie, machine):
    prepare(machine, [V100, A100], {"CUDA_VERSION": "12.4.1"})

    plan = machine.run("--dry-run", "--gpus=A100:1", "--", "true").out
    refusal = machine.run("--dry-run", "--gpus=V100:1", "--", "true", status=125).err

    assert "1 A100 device" in plan
    assert "supports CUDA up to 12.2" in plan
    assert "440.33" in refusal
    assert sortie.json("ls", "--all") == []
