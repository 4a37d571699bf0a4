"""Exercises of the operations on pools and their devices."""

from openapi_exercises import Exercises
from smi_tools import Driver, configure_pool

exercises = Exercises()


def equip(api):
    """Restarts the server with cards in every state, a vendor that fails, and a flavor."""
    sortie = api.sortie
    sortie("server", "stop")
    driver = Driver(sortie, "nvidia", count=4)
    driver.change(0, fault="ecc")
    driver.change(1, pid=4242)
    Driver(sortie, "ascend").spoil_tool("exit 1")
    images = {"image": "registry.invalid/base:1", "images": ["registry.invalid/other:1"]}
    size = {"gpus": "A100:1", "cpus": 1, "memory": "1G", "shm": "1G", "price": 0.5}
    configure_pool(sortie, {"full": size | images, "bare": {}})
    sortie.wait_for(sortie.submit("--gpus=0.5", "--", "sleep", "600"), "running")


@exercises("listPools")
def list_pools(api):
    equip(api)
    (pool,) = api.get("/pools")["pools"]
    assert [flavor["name"] for flavor in pool["flavors"]] == ["full", "bare"]
    api.request("GET", "/pools", status=400, pool="local")


@exercises("listDevices")
def list_devices(api):
    equip(api)
    listed = api.get("/devices")
    assert [each["state"] for each in listed["devices"]] == ["faulty", "busy", "in_use", "free"]
    assert [each["vendor"] for each in listed["problems"]] == ["ascend"]
    assert api.get("/jobs/1")["history"][0]["devices"]
    api.request("GET", "/devices", status=400, vendor="nvidia")


@exercises("examineServer")
def examine_server(api):
    equip(api)
    findings = api.operate("/server/doctor")["result"]["findings"]
    assert {finding["health"] for finding in findings} >= {"ok", "problem"}
    api.request("POST", "/server/doctor", status=400, mend="true")
