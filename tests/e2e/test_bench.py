"""`sortie bench`: once with PyTorch, and otherwise with a stand-in whose figures are known."""

import importlib.util
import json

import pytest

from recipes import TRAINING_PATIENCE
from sdk_users import run_python

SMALL = ("--image-size=32", "--duration=0.1s")
# A device makes 100 images a second alone, and a tenth less for each further one.
STAND_IN = """#!/bin/sh
[ $WORLD_SIZE != "$FAILS_AT" ] || exit 3
[ $RANK = 0 ] || exit 0
rate=$((110 - 10 * WORLD_SIZE))
echo '{"images_per_second": '$rate', "deviation": 2, "batch_size": 32}' >>$SORTIE_METRICS_FILE
"""
CARDS = {"local": {"cpus": 8, "devices": [{"vendor": "enflame", "model": "T20", "count": 4}]}}


def stand_in(user):
    user.write("venv/python", STAND_IN, mode=0o755)
    return "--python=venv/python"


@pytest.fixture
def pytorch(sortie):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs what 'scripts/setup demo' installs")
    sortie.configure("pools: {local: {cpus: 2, devices: []}}")
    return sortie


def measured(user, *flags):
    process = user.start("bench", "--json", *SMALL, *flags)
    report, said = process.communicate(timeout=TRAINING_PATIENCE)
    assert process.returncode == 0, said.decode()
    return json.loads(report)["rows"]


def test_it_trains_on_one_node_and_on_two(pytorch):
    one, two = measured(pytorch, "--batch-size=2", "--nodes=2")

    assert [(row["nodes"], row["device"], row["batch_size"]) for row in (one, two)] == [
        (1, "cpu", 2),
        (2, "cpu", 2),
    ]
    assert (one["efficiency"], one["all_reduce_bandwidth"]) == (1, None)
    assert two["efficiency"] == pytest.approx(
        two["images_per_second"] / one["images_per_second"] / 2
    )
    assert two["all_reduce_bandwidth"] > 0 and two["deviation"] > 0


def test_inference_is_measured_by_batch_size(pytorch):
    rows = measured(pytorch, "--inference", "--batch-size=10,2")

    assert [row["batch_size"] for row in rows] == [2, 10]
    assert all(0 < row["latency"] <= row["latency_p95"] for row in rows)


def test_the_model_has_the_layers_of_torchvisions(pytorch):
    code = """if True:
        import torchvision, sortie._resnet
        shapes = lambda model: sorted(tuple(each.shape) for each in model.parameters())
        print(shapes(sortie._resnet.resnet50()) == shapes(torchvision.models.resnet50()))"""

    assert run_python(pytorch, code).stdout == "True\n"


def test_it_goes_through_a_nodes_devices_and_then_through_nodes(sortie):
    sortie.configure(json.dumps({"pools": CARDS}))

    table, _, chart = sortie("bench", stand_in(sortie), "--nodes=2").out.partition("\n\n")

    assert [line.split() for line in table.splitlines()[1:]] == [
        ["local", "T20", "1", "1", "32", "100.0", "±2.0", "100.0", "±2.0", "100%", "-", "-", "1"],
        ["local", "T20", "1", "2", "32", "90.00", "±2.00", "180.0", "±4.0", "90%", "-", "-", "2"],
        ["local", "T20", "2", "4", "32", "70.00", "±2.00", "280.0", "±8.0", "70%", "-", "-", "3"],
    ]
    bars = [(line.count("█"), line.count("·")) for line in chart.splitlines()[1:]]
    assert bars == [(12, 0), (22, 3), (34, 15)]


def test_flavors_are_compared_with_their_cost(root, new_team):
    flavors = {
        name: {"pool": "local", "gpus": f"T20:{count}", "cpus": 2, "price": price}
        for name, count, price in (("one", 1, 0.36), ("two", 2, 3.24))
    }
    team = new_team(pools=CARDS, flavors=flavors)
    mei = team.user("mei")
    team.admin("admin", "credits", "grant", "mei", 100)
    setup = (
        f"printf %s '{STAND_IN.replace(chr(39), chr(39) + chr(92) + chr(39) * 2)}' >p; chmod +x p"
    )

    report = mei.json("bench", "--flavor=one", "--flavor=two", "--python=./p", "--setup", setup)

    assert [(r["flavor"], r["devices"], r["cost_per_million"]) for r in report["rows"]] == [
        ("one", 1, pytest.approx(1)),
        ("two", 1, pytest.approx(9)),
        ("two", 2, pytest.approx(5)),
    ]


def test_after_a_failure_it_reports_what_it_has(sortie):
    sortie.configure(json.dumps({"pools": CARDS}))

    report = sortie.json("bench", stand_in(sortie), "-e", "FAILS_AT=3", status=1)

    assert ([row["devices"] for row in report["rows"]], report["failed"]) == ([1, 2], [3])
    assert len(sortie.json("ls")) == 3


def test_the_sdk_gives_the_rows_of_chosen_sizes(sortie, client):
    sortie.configure(json.dumps({"pools": CARDS}))

    rows = client.bench(at=[2, 4], python=sortie.write("python", STAND_IN, mode=0o755))

    assert [(row["devices"], round(row["efficiency"], 2)) for row in rows] == [(2, 1), (4, 0.78)]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--gpus=5"], "5"),
        (["--gpus=2", "--nodes=2", "--at=3"], "--at 3 is not among the sizes"),
        (["--nodes=5"], "--gpus 0 to measure its CPUs"),
        (["--cluster=dev"], "needs --gpus"),
        (["--pool=nowhere"], "nowhere"),
        (["--inference", "--nodes=2"], "exclude each other"),
        (["--batch-size=8,16"], "one --batch-size"),
    ],
)
def test_nothing_runs_unless_all_can(sortie, flags, said):
    sortie.configure(json.dumps({"pools": CARDS}))

    result = sortie("bench", *flags, status=None)

    assert result.returncode != 0 and said in result.err
    assert sortie.json("ls") == []


def test_it_asks_which_kind_of_device_is_meant(sortie):
    devices = [*CARDS["local"]["devices"], {"vendor": "nvidia", "model": "V100", "count": 1}]
    sortie.configure(json.dumps({"pools": {"local": {"cpus": 8, "devices": devices}}}))

    assert "--gpus MODEL" in sortie("bench", "--dry-run", status=2).err
    assert "T20:2" in sortie("bench", "--dry-run", "--gpus", "T20:2").out
