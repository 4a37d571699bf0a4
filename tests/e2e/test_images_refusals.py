"""No layer reaches outside its root, and a damaged image is refused with the cause."""

import json

import pytest

from image_views import listed, pull, refusal, saying, transfers, tree_in, word_in
from oci_images import (
    CONFIG,
    LAYER,
    MANIFEST,
    Blob,
    Image,
    Layer,
    busybox,
    digest_of,
    file,
    folder,
    hard_link,
    json_blob,
    layer,
    layer_of,
    opaque,
    symlink,
    tar_of,
    whiteout,
)
from store_files import assert_sound, noise

CLIMB = "../" * 12


@pytest.fixture
def outside(sortie):
    """A folder of the machine, which the test must leave as it is."""
    place = sortie.base / "outside"
    place.mkdir()
    (place / "kept").write_text("the machine's")

    def state():
        found = {path: path.lstat() for path in (place, *place.iterdir())}
        return {path: (s.st_mode, s.st_nlink, s.st_ctime_ns) for path, s in found.items()}

    before = state()
    yield place
    assert state() == before


def save(sortie, *layers):
    return Image(*layers).save(sortie.base / "layout")


@pytest.mark.parametrize(
    "make",
    [
        lambda place: file(f"{CLIMB}{place}/new"),
        lambda place: file(f"a/{CLIMB}{place}/kept"),
        lambda place: folder(f"{CLIMB}{place}", 0o777),
        lambda place: whiteout(f"{CLIMB}{place}/kept"),
        lambda place: opaque(f"{CLIMB}{place}"),
        lambda place: hard_link("mine", f"{CLIMB}{place}/kept"),
    ],
    ids=["file", "inner", "folder", "whiteout", "opaque", "hard link"],
)
def test_a_path_that_climbs_out_is_refused(sortie, outside, make):
    said = refusal(sortie, save(sortie, layer(), layer(make(outside))))

    assert "layer 2" in said and "leads out of the image" in said


def test_an_absolute_path_lies_in_the_image(sortie, root, outside):
    image = save(sortie, busybox(), layer(file(f"{outside}/kept", "the image's")))

    assert tree_in(sortie, image, outside) == {"kept": "the image's"}


@pytest.mark.parametrize("start", ["", CLIMB], ids=["absolute", "relative"])
@pytest.mark.parametrize("apart", [False, True], ids=["one layer", "two layers"])
def test_a_link_to_the_outside_leads_into_the_image(sortie, root, outside, start, apart):
    links = [symlink("way", f"{start}{outside}"), symlink("one", f"{outside}/kept", uid=7)]
    uses = [opaque("way"), whiteout("way/kept"), file("way/new", "n"), file("one", "x", 0o777)]
    layers = [layer(*links), layer(*uses)] if apart else [layer(*links, *uses)]

    assert tree_in(sortie, save(sortie, busybox(), *layers), outside) == {"new": "n"}


def test_a_hard_link_cannot_name_a_file_of_the_machine(sortie, outside):
    for target in f"{outside}/kept", "way/kept":
        image = save(sortie, layer(symlink("way", outside), hard_link("mine", target)))

        assert "no file of the image" in refusal(sortie, image)


@pytest.mark.parametrize("name", ["sortie", ".sortie", "etc", "etc/hosts", "etc/resolv.conf"])
def test_a_link_where_something_is_mounted_leads_nowhere_outside(sortie, root, outside, name):
    target = outside / "new" if "/" in name else outside

    assert (
        word_in(sortie, saying("in", layer(symlink(name, target))).save(sortie.base / "l")) == "in"
    )


WHOLE = tar_of([file("weights", noise(1, 4000))])


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (layer(file("a"), file("a/b")), "is used as a folder"),
        (layer(symlink("a", "b"), symlink("b", "a"), file("a/c")), "is used as a folder"),
        (layer(file("n" * 256)), "too long a name"),
        (layer(file("d/" * 2000 + "f")), "too many folders deep"),
        (layer(symlink("a", "")), "layer 1"),
        (layer(folder("d"), hard_link("a", "d")), "no file of the image"),
        (layer(file("d/.wh...")), "names no entry"),
        (layer_of(b"<html>Please log in</html>" * 40), "layer 1"),
        (layer_of(b"Not found"), "layer 1"),
        (layer_of(WHOLE[:2000]), "layer 1"),
        (layer_of(WHOLE[:4400]), "layer 1"),
        (layer_of(WHOLE[:4400], None), "layer 1"),
        (Layer(f"{LAYER}+gzip", layer_of(WHOLE).content[:-200], digest_of(WHOLE)), "layer 1"),
    ],
    ids=[
        *("file as folder", "loop", "long", "deep", "empty link", "linked folder", "whiteout"),
        *("no tar", "short text", "cut early", "cut late", "cut plain", "cut gzip"),
    ],
)
def test_a_layer_that_makes_no_sense_is_refused(sortie, broken, words):
    said = refusal(sortie, save(sortie, broken))

    assert words in said and "hint" in said
    assert len(said) < 1000
    assert transfers(sortie) == []


@pytest.mark.parametrize("part", [0, 1, 2], ids=["layer", "config", "manifest"])
def test_a_damaged_or_missing_blob_is_named_until_it_is_mended(sortie, part):
    image = Image(layer(file("a", "text")))
    name, blob = image.save(sortie.base / "layout"), image.blobs()[part]
    path = blob.path_in(sortie.base / "layout")

    for content in blob.content[:-1], blob.content[:-1] + b"?", b"":
        path.write_bytes(content)
        assert f"{blob.digest} does not match" in refusal(sortie, name)
    path.unlink()
    assert path.name in refusal(sortie, name)

    path.write_bytes(blob.content)
    assert pull(sortie, name)["digest"] == image.digest
    assert_sound(sortie)


def with_manifest(sortie, change):
    image = Image(layer(file("a")))
    changed = change(json.loads(image.manifest.content))
    image.manifest = (Blob if isinstance(changed, bytes) else json_blob)(MANIFEST, changed)
    return image.save(sortie.base / "layout")


def with_layer(**members):
    return lambda manifest: manifest | {"layers": [manifest["layers"][0] | members]}


MANIFESTS = {
    "no json": (lambda _: b"{", "manifest is no JSON object"),
    "a list": (lambda _: [], "manifest is no JSON object"),
    "nested": (lambda _: b"[" * 100_000, "manifest is no JSON object"),
    "schema 1": (lambda _: {"schemaVersion": 1, "fsLayers": []}, "oldest format"),
    "a chart": (
        lambda m: m | {"config": m["config"] | {"mediaType": "application/vnd.cncf.helm.config"}},
        "not a container image",
    ),
    "empty index": (lambda _: {"manifests": []}, "built for nothing"),
    "layers no list": (lambda m: m | {"layers": m["layers"][0]}, "layers"),
    "path as digest": (with_layer(digest="sha256:../../index.json"), "digest"),
    "other hash": (with_layer(digest="sha512:" + "0" * 128), "SHA-256"),
    "no digest": (with_layer(digest=None), "digest"),
    "encrypted": (with_layer(mediaType=f"{LAYER}+gzip+encrypted"), "encrypted"),
}


@pytest.mark.parametrize("kind", MANIFESTS)
def test_a_malformed_manifest_is_refused(sortie, kind):
    change, words = MANIFESTS[kind]

    assert words in refusal(sortie, with_manifest(sortie, change))


def with_config(sortie, content):
    config = Blob(CONFIG, content)
    name = with_manifest(sortie, lambda manifest: manifest | {"config": config.descriptor()})
    config.path_in(sortie.base / "layout").write_bytes(content)
    return name


@pytest.mark.parametrize(
    ("config", "words"),
    [(b"null", "configuration is no JSON object"), (b'{"os": "windows"}', "built for windows")],
)
def test_a_configuration_that_cannot_run_is_refused(sortie, config, words):
    assert words in refusal(sortie, with_config(sortie, config))


@pytest.mark.parametrize(
    "config", [b"{}", b'{"config": null}', b'{"config": {"Env": null}}', b"\xef\xbb\xbf{}"]
)
def test_a_bare_configuration_will_do(sortie, config):
    assert sortie.json("image", "inspect", with_config(sortie, config))["environment"] == {}


def test_a_folder_that_is_no_layout_is_refused(sortie):
    place = sortie.base / "layout"
    assert "no such folder" in refusal(sortie, f"oci:{place}")
    place.mkdir()
    assert "no index.json" in refusal(sortie, f"oci:{place}")
    for text, words in ("", "no JSON object"), ("{}", "holds no image"):
        (place / "index.json").write_text(text)
        assert words in refusal(sortie, f"oci:{place}")


@pytest.mark.parametrize("name", ["", "./folder", "oci:", "127.0.0.1:1/Upper", "127.0.0.1:1/a:b c"])
def test_a_malformed_name_is_a_wrong_usage(sortie, new_registry, name):
    assert "is not an image's name" in sortie("image", "pull", name, status=2).err
    assert listed(sortie) == {}
