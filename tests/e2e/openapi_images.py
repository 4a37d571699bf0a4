"""Exercises of the operations on images, and of those that the runners of containers call."""

from urllib.parse import quote

from api_client import digest
from oci_images import Image, busybox_image, file, layer
from openapi_exercises import Exercises
from openapi_server import UPGRADE, as_runner

exercises = Exercises()
UNKNOWN = "/images/unknown"


def path_of(name):
    return f"/images/{quote(name, safe='')}"


def pulled(api, tag="latest"):
    """The name of an image that has Python, a package, and needs."""
    entries = "usr/bin/python3.12", "usr/lib/python3.12/site-packages/numpy-2.0.dist-info/METADATA"
    env = {"TAG": tag, "CUDA_VERSION": "12.1", "NVIDIA_REQUIRE_CUDA": "cuda>=12.1"}
    image = Image(layer(*map(file, (*entries, "usr/bin/python3"))), env=env)
    name = image.save(api.sortie.base / "layout", tag)
    assert api.operate("/pulls", {"image": name})["result"]["digest"] == image.digest
    return name


def snapshot(api):
    api.sortie.write("changes/etc/motd", "changed")
    return api.sortie.json("model", "add", "changes", "changes")["snapshot"]


@exercises("listImages")
def list_images(api):
    names = [pulled(api, tag) for tag in "abc"]
    first = api.get("/images", limit=2)
    last = api.get("/images", cursor=first["next"])
    assert [each["names"][0] for each in first["images"] + last["images"]] == names[::-1]
    assert last["next"] is None
    api.request("GET", "/images", status=400, limit=0)


@exercises("inspectImage")
def inspect_image(api):
    image = api.get(path_of(pulled(api)))
    assert (image["python"], image["cuda"]) == ("3.12", "12.1")
    assert api.get(path_of(image["digest"])) == image
    api.request("GET", UNKNOWN, status=404)


@exercises("removeImage")
def remove_image(api):
    path = path_of(pulled(api))
    api.request("DELETE", path, status=204)
    api.request("DELETE", path, status=404)


@exercises("pullImage")
def pull_image(api):
    name = pulled(api)
    assert not api.operate("/pulls", {"job": {"image": name, "command": ["true"]}})["result"][
        "changed"
    ]
    assert api.operate("/pulls", {"image": f"{name}-not"})["problem"]["status"] == 404
    assert api.operate("/pulls", {"image": "oci:relative"})["problem"]["status"] == 400
    api.request("POST", "/pulls", {"image": 1}, status=400)


@exercises("pushImage")
def push_image(api):
    place = {"destination": f"oci:{api.sortie.base}/sent:1"}
    pushed = api.operate(f"{path_of(pulled(api))}/push", place)["result"]["image"]
    assert pushed.startswith(f"{place['destination']}@sha256:")
    assert api.operate(f"{UNKNOWN}/push", place)["problem"]["status"] == 404
    api.request("POST", f"{UNKNOWN}/push", {"destination": 1}, status=400)


@exercises("commitImage")
def commit_image(api):
    job = api.sortie.json("run", "--image", busybox_image(api.sortie), "-c", "touch /new")["id"]
    made = api.operate("/images/mine/commit", {"job": job, "environment": {"A": "b"}})["result"]
    assert (made["names"], made["job"], made["layers"]) == (["mine:latest"], job, 2)
    assert api.operate("/images/mine/commit", {"job": 999})["problem"]["status"] == 404
    api.request("POST", "/images/mine/commit", {"job": "one"}, status=400)


@exercises("settleSetup")
def settle_setup(api):
    asked = {"key": digest(b"setup").hex()}
    done = asked | {"done": True, "changes": snapshot(api)}
    with as_runner(api, image=pulled(api), setup="true") as token:
        api.request("GET", "/runner/channel", headers=UPGRADE | token, status=101, claim="a")
        api.request("POST", "/runner/setup", asked, status=403)
        before, made, after = (
            api.request("POST", "/runner/setup", body, token, status=200).json()["image"]
            for body in (asked, done, asked)
        )
        assert (before, len(made["layers"]), after) == (None, 2, made)


@exercises("saveRoot")
def save_root(api):
    root = {"changes": snapshot(api)}
    with as_runner(api, image=pulled(api)) as token:
        api.request("GET", "/runner/channel", headers=UPGRADE | token, status=101, claim="a")
        api.request("PUT", "/runner/root", root, status=403)
        api.request("PUT", "/runner/root", {}, token, status=400)
        api.request("PUT", "/runner/root", {"changes": digest(b"none").hex()}, token, status=409)
        api.request("PUT", "/runner/root", root, token, status=204)
