"""Images are listed, removed, collected, checked and backed up like all else in the store."""

import shutil

import pytest

from api_client import CHUNK
from image_views import listed, pull, saying, word_in
from oci_images import Image, file, layer
from store_files import KIB, assert_sound, collect, configure, flip, noise

SHARED, OWN = layer(file("shared", noise(1))), layer(file("own", noise(2)))


def bring(sortie, image, tag="latest"):
    pull(sortie, name := image.save(sortie.base / "layout", tag))
    return name


def remove(sortie, *names, **options):
    return sortie("image", "rm", "-y", *names, **options)


def pieces(sortie):
    """How many layers of noise the store has after a collection."""
    return round(collect(sortie)["size"] / (200 * KIB))


def test_the_list_has_each_name_with_the_newest_image_first(sortie):
    assert "no images yet" in sortie("image", "ls").err
    old, new = Image(SHARED), Image(SHARED, OWN)
    a, b, c = bring(sortie, old, "a"), bring(sortie, old, "b"), bring(sortie, new, "c")

    head, *rows = map(str.split, sortie("image", "ls").out.splitlines())

    assert head[:3] == ["NAME", "DIGEST", "SIZE"]
    expected = [(c, new, "400"), (a, old, "200"), (b, old, "200")]
    assert [row[:3] for row in rows] == [[n, i.digest[7:19], size] for n, i, size in expected]


def test_an_image_goes_with_its_last_name(sortie):
    image = Image(SHARED)
    a, b = bring(sortie, image, "a"), bring(sortie, image, "b")

    remove(sortie, a)
    assert (listed(sortie), pieces(sortie)) == ({image.digest: [b]}, 1)
    remove(sortie, b)
    assert (listed(sortie), collect(sortie)["size"]) == ({}, 0)


def test_the_start_of_a_digest_removes_an_image_with_all_its_names(sortie):
    image = Image(SHARED)
    for tag in "ab":
        bring(sortie, image, tag)

    remove(sortie, image.digest[7:19])

    assert listed(sortie) == {}


def test_nothing_is_removed_without_consent_or_if_one_name_is_unknown(sortie):
    name = bring(sortie, image := Image(SHARED))

    assert "add -y" in sortie("image", "rm", name, status=1).err
    assert "there is no image" in remove(sortie, name, "oci:unknown", status=1).err

    assert listed(sortie) == {image.digest: [name]}


def test_an_image_that_is_named_twice_is_removed_without_complaint(sortie):
    name = bring(sortie, image := Image(SHARED))

    remove(sortie, name, image.digest)

    assert listed(sortie) == {}


def test_an_image_stays_while_a_job_waits_for_it(sortie, root, gate):
    configure(sortie)
    name = bring(sortie, saying("word"))
    sortie.submit("--cpus", 2, "-c", gate)
    job = sortie.submit("--cpus", 2, "--image", name, "-c", "cat /word")

    assert f"job {job} needs this image" in remove(sortie, name, status=1).err

    gate.open()
    assert sortie.finish(job)["state"] == "succeeded"
    remove(sortie, name)
    assert sortie("logs", job).out == "word"


def test_shared_layers_are_stored_once_and_outlive_one_of_their_images(sortie, any_store):
    base, derived = bring(sortie, Image(SHARED), "a"), bring(sortie, Image(SHARED, OWN), "b")
    repacked = bring(sortie, Image(layer(file("moved", noise(1)), compression=None)), "c")
    assert pieces(sortie) == 2

    remove(sortie, base, repacked)
    assert pieces(sortie) == 2
    assert_sound(sortie)
    remove(sortie, derived)
    assert pieces(sortie) == 0


def test_gc_takes_an_image_without_a_name_once_no_job_has_it(sortie, root):
    used, unused, named = saying("used"), Image(SHARED), Image(OWN)
    word_in(sortie, bring(sortie, used))
    bring(sortie, unused)
    bring(sortie, named)

    collect(sortie, "--dry-run")
    assert len(listed(sortie)) == 3
    collect(sortie)
    assert set(listed(sortie)) == {used.digest, named.digest}
    assert sortie("rerun", 1).out == "used"
    collect(sortie, "--keep-jobs", "0s")
    assert (set(listed(sortie)), pieces(sortie)) == ({named.digest}, 1)


def test_a_rerun_says_so_if_its_image_is_gone_for_good(sortie, root):
    name = bring(sortie, saying("old"))
    word_in(sortie, name)
    remove(sortie, name)
    shutil.rmtree(sortie.base / "layout")
    saying("new").save(sortie.base / "layout")

    result = sortie("rerun", 1, status=125)

    assert result.out == "" and name in result.err and "missing" in result.err


@pytest.mark.parametrize("source", ["layout", "registry"])
def test_check_names_a_damaged_image_and_a_pull_mends_it(sortie, root, request, source):
    image = saying("word", SHARED)
    if source == "registry":
        pull(sortie, name := request.getfixturevalue("registry").add(image))
    else:
        name = bring(sortie, image)
    flip(sortie.home, CHUNK, noise(1)[-32:])

    affected = sortie.json("server", "check", status=1)["affected"]
    assert f"layer 2 of the image {name}" in [each["what"] for each in affected]
    assert "damaged" in sortie("image", "push", name, "oci:sent", status=1).err
    pull(sortie, name)

    assert sortie("run", "--image", name, "-c", "cat /shared").stdout == noise(1)
    assert_sound(sortie)


def test_a_job_in_a_damaged_image_fails_and_frees_its_place(sortie, root):
    configure(sortie)
    name = bring(sortie, saying("word", SHARED))
    flip(sortie.home, CHUNK, noise(1)[-32:])

    result = sortie("run", "--cpus", 2, "--image", name, "-c", "echo ran", status=125)

    assert result.out == "" and "damaged" in result.err
    assert sortie("run", "--cpus", 2, "-c", "echo free").out == "free\n"


def test_a_backup_has_the_images(sortie, second, root):
    name = bring(sortie, saying("word"))
    word_in(sortie, name)
    shutil.rmtree(sortie.base / "layout")
    images = sortie.json("image", "ls")

    sortie("server", "backup", second.home)
    remove(sortie, name)
    collect(sortie)

    assert second.json("image", "ls") == images
    assert second("rerun", 1).out == word_in(second, name) == "word"
    assert_sound(second)
