"""Devices can be declared in server.yaml, and a mistake there is named with its line."""

import pytest

from smi_tools import CUDA, Driver, declare, devices, variables

GIB = 1 << 30


def test_declared_devices_are_listed_with_what_follows_from_them(sortie):
    sortie.configure("""
pools:
  local:
    devices:
      - {vendor: enflame, model: T20, count: 2, memory: 32G}
      - {vendor: nvidia, model: V100, count: 1, driver: "440.33", capability: "7.0"}
""")

    found = devices(sortie)

    assert list(found) == ["enflame:0", "enflame:1", "nvidia:0"]
    assert {(each["declared"], each["state"]) for each in found.values()} == {(True, "free")}
    assert (found["enflame:1"]["memory"], found["enflame:1"]["nodes"][0]) == (32 * GIB, "/dev/gcu1")
    assert (found["nvidia:0"]["driver"], found["nvidia:0"]["cuda"]) == ("440.33", "10.2")
    assert "T20 (declared)" in sortie("devices").out


def test_declared_devices_replace_the_discovered_ones(sortie):
    Driver(sortie, "nvidia", count=4)
    declare(sortie, {"vendor": "nvidia", "model": "A100", "index": 2, "count": 2})

    assert list(devices(sortie)) == ["nvidia:2", "nvidia:3"]
    assert variables(sortie, "--gpus=2")[CUDA] == "2,3"


def test_entries_of_one_vendor_are_numbered_on(sortie):
    declare(sortie, {"vendor": "nvidia", "model": "T4"}, {"vendor": "NVIDIA", "model": "A100"})

    assert variables(sortie, "--gpus=A100")[CUDA] == "1"


def test_a_slice_of_a_card_is_shown_by_its_uuid(sortie):
    declare(sortie, {"vendor": "nvidia", "model": "A100 1g.5gb", "uuid": "MIG-1234"})

    assert variables(sortie, "--gpus=1")[CUDA] == "MIG-1234"


def test_unknown_hardware_gets_the_variable_and_type_that_are_declared(sortie):
    card = {"vendor": "mthreads", "model": "S4000", "count": 2}
    declare(sortie, card | {"variable": "MUSA_VISIBLE_DEVICES", "type": "musa"})

    with_two, with_none = variables(sortie, "--gpus=2"), variables(sortie)

    assert (with_two["MUSA_VISIBLE_DEVICES"], with_two["SORTIE_DEVICE"]) == ("0,1", "musa")
    assert (with_none["MUSA_VISIBLE_DEVICES"], with_none["SORTIE_DEVICE"]) == ("", "cpu")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("{vendor: nvidia}", "'model'"),
        ("{model: T4}", "'vendor'"),
        ("T4", "'key: value'"),
        ("{vendor: nvidia, model: T4, cuont: 2}", "'count'"),
        ("{vendor: nvidia, model: T4, count: two}", "'two'"),
        ("{vendor: nvidia, model: T4, count: -1}", "'-1'"),
        ("{vendor: nvidia, model: T4, count: 100000}", "256"),
        ("{vendor: nvidia, model: T4, memory: 16}", "no unit"),
        ("{vendor: nvidia, model: T4, driver: latest}", "'latest'"),
        ("{vendor: nvidia, model: T4, capability: sm_75}", "'sm_75'"),
        ("{vendor: nvidia, model: T4, count: 2, uuid: GPU-1}", "'uuid'"),
        ("{vendor: nvidia, model: T4, index: 0}", "nvidia:0 is declared twice"),
        ("{vendor: other, model: X, variable: A=B}", "'A=B'"),
    ],
)
def test_a_mistake_in_a_declaration_is_named_with_its_line(sortie, entry, said):
    good = "{vendor: nvidia, model: A100}"
    sortie.configure(f"pools:\n  local:\n    devices:\n      - {good}\n      - {entry}\n")

    refusal = sortie("server", "start", status=1).err

    assert said in refusal
    assert "server.yaml:5" in refusal


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("devices: 2", "list"),
        ("devices: {vendor: nvidia, model: T4}", "list"),
        ("probe_timeout: 5", "unit"),
        ("image: 'not an image'", "'not an image'"),
    ],
)
def test_a_mistake_in_a_pool_is_named_with_its_line(sortie, setting, said):
    sortie.configure(f"pools:\n  local:\n    {setting}\n")

    refusal = sortie("server", "start", status=1).err

    assert said in refusal
    assert "server.yaml:3" in refusal
