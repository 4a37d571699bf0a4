"""Images come from layouts and from archives, and a job stays with the one that it took."""

import gzip
import json
import shutil
import subprocess

import pytest

from image_views import listed, pull, refusal, saying, transfers, word_in
from oci_images import (
    ARCHITECTURE,
    FOREIGN_ARCHITECTURE,
    TAG,
    Image,
    Index,
    file,
    layer,
)


def tiny(word, **settings):
    return Image(layer(file("word", word)), **settings)


def pack(sortie, image, destination):
    source = image.save(sortie.base / "source")
    subprocess.run(["skopeo", "copy", "--quiet", source, destination], check=True)


def test_a_layout_s_image_has_the_digest_of_its_manifest(sortie):
    image = tiny("one")
    name = image.save(sortie.base / "layout", "v1")

    first, again = (sortie("image", "pull", name) for _ in range(2))

    assert first.out == again.out == f"{name}@{image.digest}\n"
    assert "pulled" in first.err and "up to date" in again.err
    assert listed(sortie) == {image.digest: [name]}


def test_a_layout_is_found_by_any_path_that_leads_to_it(sortie):
    image = tiny("one")
    name = image.save(sortie.base / "user/镜像 1")

    for path in "../user/镜像 1", "~/镜像 1/", f"{sortie.base}//user/./镜像 1":
        assert pull(sortie, f"oci:{path}:latest")["names"] == [name]


def test_a_layout_of_several_images_wants_a_tag_or_a_digest(sortie):
    one, two, place = tiny("one"), tiny("two"), sortie.base / "layout"
    one.save(place, "one")
    assert pull(sortie, f"oci:{place}")["digest"] == one.digest
    two.save(place, "two")

    for name, words in (f"oci:{place}", "several images"), (f"oci:{place}:three", "no tag 'three'"):
        said = refusal(sortie, name)
        assert words in said and "one, two" in said
    assert pull(sortie, f"oci:{place}@{two.digest}")["digest"] == two.digest


def test_a_tag_is_also_found_at_the_end_of_a_whole_name(sortie):
    place = sortie.base / "layout"
    tiny("other").save(place, "lab.test/other:1")
    (exact := tiny("exact")).save(place, "1")
    (net := tiny("net")).save(place, "lab.test/net:2")

    assert pull(sortie, f"oci:{place}:2")["digest"] == net.digest
    assert pull(sortie, f"oci:{place}:lab.test/net:2")["digest"] == net.digest
    assert pull(sortie, f"oci:{place}:1")["digest"] == exact.digest


def test_a_tag_that_ends_two_names_is_refused(sortie):
    place = sortie.base / "layout"
    for name in "lab.test/a:1", "lab.test/b:1":
        tiny(name).save(place, name)

    assert "lab.test/a:1, lab.test/b:1" in refusal(sortie, f"oci:{place}:1")


def test_an_index_gives_the_image_for_the_pool_s_processor(sortie):
    own, foreign = tiny("own"), tiny("foreign", architecture=FOREIGN_ARCHITECTURE)
    attestation = tiny("attestation")
    attestation.platform = {"architecture": "unknown", "os": "unknown"}
    place = sortie.base / "layout"

    assert pull(sortie, Index(attestation, foreign, own).save(place))["digest"] == own.digest
    said = refusal(sortie, Index(attestation, foreign).save(place))
    assert f"built for linux/{FOREIGN_ARCHITECTURE}, and the pool has linux/{ARCHITECTURE}" in said


def test_an_image_for_another_processor_is_pulled_with_a_warning(sortie):
    name = tiny("foreign", architecture=FOREIGN_ARCHITECTURE).save(sortie.base / "layout")

    assert f"built for {FOREIGN_ARCHITECTURE} processors" in sortie("image", "pull", name).err


def test_an_index_of_a_layout_needs_no_tags(sortie):
    image, place = tiny("one"), sortie.base / "layout"
    image.save(place)
    (place / "index.json").write_text(json.dumps({"manifests": [image.manifest.descriptor()]}))

    assert TAG not in (place / "index.json").read_text()
    assert pull(sortie, f"oci:{place}")["digest"] == image.digest


def test_a_new_job_follows_a_layout_and_a_rerun_does_not(sortie, root):
    old, place = saying("old"), sortie.base / "layout"
    name = old.save(place)
    assert word_in(sortie, name) == "old"
    saying("new").save(place)
    assert word_in(sortie, name) == "new"

    shutil.rmtree(place)

    assert sortie("rerun", 1).out == "old"
    assert word_in(sortie, name) == "new"
    assert sortie.show(1)["image"] == f"{name}@{old.digest}"


def test_layers_that_another_image_has_are_not_read_again(sortie):
    shared, place = layer(file("shared")), sortie.base / "layout"
    pull(sortie, Image(shared, layer(file("a"))).save(place, "a"))
    name = Image(shared, layer(file("b"))).save(place, "b")
    shared.path_in(place).unlink()

    assert pull(sortie, name)["layers"] == 2


@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_an_archive_is_read_again_when_it_changes(sortie, root, kind):
    archive = sortie.base / "image.tar"
    for word in "old", "new":
        archive.unlink(missing_ok=True)
        pack(sortie, saying(word, env={"MODE": word}), f"{kind}:{archive}")

        result = sortie("run", "--image", f"{kind}:../image.tar", "-c", "cat /word; echo $MODE")

        assert result.out == f"{word}{word}\n"
    assert transfers(sortie) == []


@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_an_archive_may_be_compressed_and_have_a_name_inside(sortie, kind):
    plain, packed = sortie.base / "image.tar", sortie.base / "image.tar.gz"
    pack(sortie, tiny("one"), f"{kind}:{plain}:lab.test/net:1")
    packed.write_bytes(gzip.compress(plain.read_bytes()))

    names = [f"{kind}:{plain}", f"{kind}:{packed}", f"{kind}:{plain}:lab.test/net:1"]
    assert len({pull(sortie, name)["digest"] for name in names}) == 1
    assert "lab.test/net:2" in refusal(sortie, f"{kind}:{plain}:lab.test/net:2")


@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_an_archive_that_is_missing_or_cut_short_is_refused(sortie, kind):
    archive = sortie.base / "image.tar"
    assert "No such file" in refusal(sortie, f"{kind}:{archive}")
    pack(sortie, tiny("one"), f"{kind}:{archive}")
    archive.write_bytes(archive.read_bytes()[:1700])

    assert "docker save" in refusal(sortie, f"{kind}:{archive}")
    assert transfers(sortie) == []
