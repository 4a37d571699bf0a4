"""A job is shown its own devices and no others, and they lie close together."""

import contextlib
import json

import pytest

from namespaces import Namespaces
from smi_tools import (
    CUDA,
    VENDORS,
    Driver,
    configure_pool,
    declare,
    devices,
    hold,
    variables,
    wait_for_reason,
)

ASCEND = VENDORS["ascend"].variable


def cards(vendor, model, count=1, **more):
    return {"vendor": vendor, "model": model, "count": count} | more


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_job_gets_its_vendors_variable_and_the_kind_of_its_devices(sortie, gate, vendor):
    declare(sortie, cards(vendor, "X1", 3))
    variable = VENDORS[vendor].variable
    assert hold(sortie, gate, 1, variable)[1] == "0"

    seen = variables(sortie, "--gpus=2")

    assert (seen[variable], seen["SORTIE_DEVICE"]) == ("1,2", VENDORS[vendor].type)
    assert seen["SORTIE_GPUS_PER_NODE"] == "2"


def test_cuda_counts_the_cards_as_sortie_does(sortie):
    Driver(sortie, "nvidia")

    seen = variables(sortie, "--gpus=1", env={"CUDA_DEVICE_ORDER": "FASTEST_FIRST"})

    assert seen["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_job_that_asked_for_none_sees_none(sortie, vendor):
    variable = Driver(sortie, vendor).vendor.variable

    seen = variables(sortie, env={variable: "0,1"})

    assert seen[variable] == ("-1" if vendor == "amd" else "")
    assert (seen["SORTIE_DEVICE"], seen["SORTIE_GPUS_PER_NODE"]) == ("cpu", "0")


def test_a_job_sees_none_of_another_vendor(sortie):
    for vendor in "nvidia", "ascend":
        Driver(sortie, vendor)

    seen = variables(sortie, "--gpus=ascend:1", env={"NVIDIA_VISIBLE_DEVICES": "all"})

    assert (seen[ASCEND], seen[CUDA], seen["NVIDIA_VISIBLE_DEVICES"]) == ("0", "", "void")


def test_a_job_in_a_pool_without_devices_sees_none_of_the_machines(sortie):
    Driver(sortie, "nvidia")
    sortie.configure("pools: {gpu: {}, cpu: {devices: []}}")

    assert variables(sortie, "--pool=cpu").get(CUDA) == ""


def test_leaving_out_gpus_where_there_are_some_gives_a_notice(sortie):
    declare(sortie, cards("enflame", "T20", 2))

    assert "2 enflame T20; ask with --gpus" in sortie("run", "--", "true").err
    assert "--gpus" not in sortie("run", "--gpus=0", "--", "true").err


def test_a_variable_given_by_hand_does_not_take_another_card_and_that_is_said(sortie):
    declare(sortie, cards("nvidia", "T4", 2))

    result = sortie("run", "--gpus=1", "-e", f"{CUDA}=0,1", "--", "printenv", CUDA)

    assert result.out == "0\n"
    assert f"{CUDA} is ignored" in result.err


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [("A100:1", "1"), ("a10:1", "0"), ("a100-80g", "2"), ("A100:2", "1,2"), ("nvidia:3", "0,1,2")],
)
def test_a_model_is_named_as_people_name_it(sortie, gpus, expected):
    models = "NVIDIA A10", "NVIDIA A100-PCIE-40GB", "NVIDIA A100-SXM4-80GB"
    declare(sortie, *(cards("nvidia", model) for model in models))

    assert variables(sortie, "--gpus", gpus)[CUDA] == expected


@pytest.mark.parametrize(
    ("gpus", "said"),
    [("4", "4 devices"), ("H100:1", "1 H100 device"), ("T20:3", "3 T20"), ("3", "of one vendor")],
)
def test_what_the_pool_can_never_give_is_refused_with_what_it_has(sortie, gpus, said):
    declare(sortie, cards("enflame", "T20", 2), cards("nvidia", "V100"))

    refusal = sortie("run", "--gpus", gpus, "--", "true", status=125).err

    assert said in refusal
    assert "2 enflame T20 and 1 nvidia V100" in refusal
    assert sortie.json("ls", "--all") == []


@pytest.mark.parametrize("gpus", ["-1", "1.5", "all", "0,1", "T20:", ":1", "nan", "0.0001", ""])
def test_a_request_that_means_nothing_is_wrong_usage(sortie, gpus):
    assert "gpus" in sortie("run", f"--gpus={gpus}", "--", "true", status=2).err


def test_a_job_file_and_a_rerun_ask_for_devices_too(sortie):
    declare(sortie, cards("nvidia", "T4"), cards("enflame", "T20"))
    sortie.write("job.yaml", "run: echo $SORTIE_DEVICE\ngpus: T20:1\n")

    assert sortie("run", "job.yaml").out == "gcu\n"
    assert sortie("rerun", 1).out == "gcu\n"
    assert sortie("rerun", 1, "--gpus=T4:1").out == "cuda\n"
    assert "enflame:0" in sortie("show", 1).out


def test_a_jobs_cards_are_of_one_numa_node_and_large_groups_stay_whole(sortie, gate):
    declare(sortie, cards("nvidia", "T4", 3, numa=0), cards("nvidia", "T4", 2, numa=1))

    assert hold(sortie, gate, 2)[1] == "3,4"
    assert hold(sortie, gate, 3)[1] == "0,1,2"


def test_a_job_spans_numa_nodes_rather_than_wait(sortie):
    declare(sortie, cards("nvidia", "T4", 2, numa=0), cards("nvidia", "T4", 2, numa=1))

    assert variables(sortie, "--gpus=3")[CUDA] == "0,1,2"


def test_the_numa_node_of_a_discovered_card_is_that_of_its_bus(sortie, root):
    driver = Driver(sortie, "nvidia", count=4)
    with contextlib.closing(Namespaces()) as inside, contextlib.closing(sortie):
        inside.run("mount -t tmpfs bus /sys/bus")
        for index, card in enumerate(driver.cards):
            folder = inside.path(f"/sys/bus/pci/devices/0000:{card.bus:02x}:00.0")
            folder.mkdir(parents=True)
            (folder / "numa_node").write_text(f"{index % 2}\n")
        sortie.prefix = inside.prefix(sortie.folder)

        assert variables(sortie, "--gpus=2")[CUDA] == "0,2"


def test_ascend_cards_are_taken_from_one_ring(sortie, gate):
    configure_pool(sortie)
    Driver(sortie, "ascend", count=8)

    taken = [hold(sortie, gate, count, ASCEND)[1] for count in (1, 4, 2)]

    assert taken == ["0", "4,5,6,7", "1,2"]


def test_a_jobs_cards_are_of_one_model_if_they_can_be(sortie):
    declare(sortie, cards("nvidia", "T4"), cards("nvidia", "A100", 2))

    assert variables(sortie, "--gpus=2")[CUDA] == "1,2"


def test_shares_fill_one_card_and_leave_the_other_whole(sortie, gate):
    declare(sortie, cards("nvidia", "T4", 2))

    (first, a), (second, b), (_, whole) = (hold(sortie, gate, gpus) for gpus in (0.5, 0.25, 1))

    assert (a, b, whole) == ("0", "0", "1")
    shared = devices(sortie)["nvidia:0"]
    assert (shared["jobs"], float(shared["reserved"])) == ([first, second], 0.75)
    assert "jobs 1, 2; 0.25 free" in sortie("devices").out


def test_a_share_says_that_it_is_not_enforced(sortie):
    declare(sortie, cards("nvidia", "T4"))

    assert "not enforced" in sortie("run", "--gpus=0.5", "--", "true").err
    assert "not enforced" in json.dumps(sortie.show(1))
    assert "not enforced" not in sortie("run", "--gpus=1", "--", "true").err


@pytest.mark.parametrize(("held", "wanted"), [(0.5, 1), (1, 0.1), (0.6, 0.5)])
def test_a_card_is_not_shared_beyond_its_whole(sortie, gate, held, wanted):
    declare(sortie, cards("nvidia", "T4"))
    hold(sortie, gate, held)

    job = sortie.submit("--gpus", wanted, "--", "true")

    wait_for_reason(sortie, job, "0 of the 1")
    gate.open()
    assert sortie.finish(job)["state"] == "succeeded"
