"""What `image push` sends is the same image, for Sortie and for other tools."""

import gzip
import json
import subprocess

import pytest

from image_views import listed, members_in, members_of, pull, transfers
from oci_images import (
    Image,
    busybox,
    digest_of,
    file,
    folder,
    hard_link,
    layer,
    opaque,
    symlink,
    whiteout,
)
from store_files import noise

LOWER = layer(
    file("t/setuid", "x", 0o4755, uid=1000, gid=50, pax_headers={"SCHILY.xattr.user.a": "b"}),
    hard_link("t/same", "t/setuid"),
    symlink("t/link", "数据", uid=3),
    file("t/数据", "chinese"),
    file(b"t/\xff\xfe" + b"n" * 200, "bytes", uid=3_000_000),
    file("t/large", noise(1)),
    folder("t/d", 0o1770, gid=9),
    *map(file, ("t/d/old", "t/gone/file", "t/kind/file")),
)
UPPER = layer(whiteout("t/gone"), opaque("t/d"), file("t/d/new"), file("t/kind", "a file now"))
SETTINGS = {"env": {"MODE": "a=b 中"}, "user": "worker", "Cmd": ["sh"], "Labels": {"a": "b"}}


@pytest.fixture
def small(sortie):
    name = Image(LOWER, UPPER, **SETTINGS).save(sortie.base / "layout")
    pull(sortie, name)
    return name


def push(sortie, *words, **options):
    return sortie("image", "push", *words, **options).out.strip()


def facts(members):
    kept = "type", "mode", "uid", "gid", "linkname"
    return {
        path: ([getattr(info, name) for name in kept], content)
        for path, (info, content) in members.items()
    }


@pytest.mark.parametrize("kind", ["registry", "oci", "oci-archive", "docker-archive"])
def test_an_image_is_the_same_after_a_round_trip(sortie, second, root, request, kind):
    name = Image(busybox(), LOWER, UPPER, **SETTINGS).save(sortie.base / "layout")
    before = facts(members_in(sortie, name))
    place = f"{kind}:{sortie.base}/sent"
    if kind == "registry":
        place = f"{request.getfixturevalue('registry').host}/lab/sent:1"

    pushed = push(sortie, name, place)

    assert facts(members_in(second, pushed)) == before
    assert {"d/new", "same"} <= set(before) and not {"d/old", "gone"} & set(before)
    assert second.json("image", "inspect", pushed)["environment"]["MODE"] == "a=b 中"
    assert transfers(sortie) == []


def test_other_tools_find_whiteouts_attributes_and_settings(sortie, small):
    digest = push(sortie, small, "oci:sent:v1").rpartition("@")[2]

    def blob(name):
        return (sortie.folder / "sent/blobs" / name.replace(":", "/")).read_bytes()

    manifest = json.loads(blob(digest))
    config = json.loads(blob(manifest["config"]["digest"]))
    tars = [gzip.decompress(blob(each["digest"])) for each in manifest["layers"]]
    assert config["rootfs"]["diff_ids"] == list(map(digest_of, tars))
    assert config["config"] == json.loads(Image(**SETTINGS).config.content)["config"]
    assert members_of(tars[0])["t/same"][0].pax_headers["SCHILY.xattr.user.a"] == "b"
    assert set(members_of(tars[1])) == {
        "t",
        "t/.wh.gone",
        "t/d",
        "t/d/.wh.old",
        "t/d/new",
        "t/kind",
    }


def test_the_printed_digest_is_the_registry_s_and_a_second_push_sends_no_layer(
    sortie, registry, small
):
    place = f"{registry.host}/lab/sent"
    first = push(sortie, small, f"{place}:1")
    ask = ["skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{place}:1"]
    digest = digest_of(subprocess.run(ask, capture_output=True, check=True).stdout)
    registry.requests.clear()

    assert (first, push(sortie, small, f"{place}:2")) == (
        f"{place}:1@{digest}",
        f"{place}:2@{digest}",
    )
    assert "PATCH" not in dict(registry.requests)


def test_a_push_into_a_layout_keeps_its_other_images(sortie, small):
    other = Image(layer(file("other")))
    name = other.save(sortie.base / "shelf", "other")

    push(sortie, small, f"oci:{sortie.base}/shelf:mine")

    assert pull(sortie, name)["digest"] == other.digest
    assert pull(sortie, f"oci:{sortie.base}/shelf:mine")["layers"] == 2


@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_a_push_replaces_the_archive_that_an_earlier_one_made(sortie, small, kind):
    other = Image(layer(file("other"))).save(sortie.base / "other")
    pull(sortie, other)
    push(sortie, other, f"{kind}:sent.tar")

    push(sortie, small, f"{kind}:sent.tar")

    assert pull(sortie, f"{kind}:sent.tar")["layers"] == 2


def test_without_a_destination_an_image_goes_where_its_name_says(sortie, registry):
    name = registry.add(Image(LOWER))
    pull(sortie, name)

    assert push(sortie, name).startswith(f"{name}@sha256:")
    assert ("PUT", "/v2/lab/net/manifests/1") in registry.requests


def test_a_push_that_fails_says_why_and_leaves_nothing(sortie, new_registry, dead_host, small):
    private, before = new_registry(private=True), listed(sortie)
    refusals = [
        ([small], "does not say where"),
        ([small, f"{private.host}/net:1"], "skopeo login"),
        ([small, f"{dead_host}/net:1"], "connection refused"),
        ([small, f"{private.host}/net@sha256:{'0' * 64}"], "has no digest"),
        ([small, f"oci:{sortie.write('file')}/below"], "not a directory"),
        (["oci:unknown", "oci:sent"], "there is no image"),
    ]

    for words, reason in refusals:
        assert reason in sortie("image", "push", *words, status=1).err

    assert (transfers(sortie), listed(sortie)) == ([], before)
