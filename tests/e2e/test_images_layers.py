"""A job sees an image's layers as the OCI format lays them over each other."""

import os
import tarfile

import pytest

from image_views import members_in, pull, refusal, tree_in
from oci_images import (
    LAYER,
    Image,
    Layer,
    busybox,
    digest_of,
    entry,
    file,
    folder,
    hard_link,
    layer,
    layer_of,
    opaque,
    symlink,
    tar_of,
    whiteout,
)

pytestmark = pytest.mark.usefixtures("root")


def stack(sortie, *layers):
    """Each layer may be given as a list of entries."""
    layers = [layer(*each) if isinstance(each, list) else each for each in layers]
    return Image(busybox(), *layers).save(sortie.base / "layout")


def test_a_whiteout_removes_a_file_a_link_or_a_whole_folder(sortie):
    lower = [file("t/file"), file("t/deep/er/file"), file("t/kept", "k"), symlink("t/link", "kept")]
    upper = [whiteout(f"t/{name}") for name in ("file", "deep", "link", "never", "nor/this")]

    assert tree_in(sortie, stack(sortie, lower, upper)) == {"kept": "k"}


@pytest.mark.parametrize("place", [0, 1, 2], ids=["first", "between", "last"])
def test_an_opaque_folder_hides_only_the_layers_below(sortie, place):
    lower = [file("t/d/old"), file("t/d/sub/old"), file("t/beside", "b")]
    upper = [file("t/d/new", "n"), file("t/d/sub/new", "s")]
    upper.insert(place, opaque("t/d"))

    tree = tree_in(sortie, stack(sortie, lower, upper))

    assert tree == {"beside": "b", "d": None, "d/new": "n", "d/sub": None, "d/sub/new": "s"}


def test_a_whiteout_spares_what_its_own_layer_brings(sortie):
    lower = [file("t/a", "old"), file("t/b", "old"), file("t/d/old")]
    upper = [whiteout("t/a"), file("t/a", "new"), file("t/b", "new"), whiteout("t/b")]
    upper += [whiteout("t/d"), file("t/d/new", "new")]

    tree = tree_in(sortie, stack(sortie, lower, upper))

    assert tree == {"a": "new", "b": "new", "d": None, "d/new": "new"}


@pytest.mark.parametrize("between", [whiteout("t/d"), file("t/d"), symlink("t/d", "/etc")])
def test_a_folder_that_comes_back_has_none_of_its_old_files(sortie, between):
    image = stack(sortie, [file("t/d/old")], [between], [folder("t/d"), file("t/d/new", "n")])

    assert tree_in(sortie, image) == {"d": None, "d/new": "n"}


def test_an_entry_replaces_one_of_another_kind(sortie):
    lower = [file("t/a/inner"), file("t/b"), symlink("t/c", "target"), file("t/target", "same")]
    upper = [file("t/a", "file"), symlink("t/b", "a"), file("t/c", "own")]

    tree = tree_in(sortie, stack(sortie, lower, upper))

    assert tree == {"a": "file", "b": "-> a", "c": "own", "target": "same"}


def test_owners_modes_and_times_are_kept(sortie):
    entries = [
        file("t/setuid", "x", 0o4755, uid=1000, gid=50),
        file("t/setgid", "x", 0o2711, gid=42, mtime=86400),
        file("t/closed", "x", 0o000, uid=2_000_000, gid=65534, uname="root"),
        folder("t/sticky", 0o1777),
        folder("t/shared", 0o2550, uid=7, gid=8),
        file("t/shared/inner", mode=0o400),
        symlink("t/link", "setuid", uid=5, gid=6),
    ]

    found = members_in(sortie, stack(sortie, entries))

    def facts(members):
        return sorted(
            (i.name.removeprefix("t/"), i.mode, i.uid, i.gid, i.mtime) for i, _ in members
        )

    assert facts(found.values()) == facts(entries)


def test_a_folder_keeps_its_owner_until_a_layer_names_it_again(sortie):
    lower = [folder(f"t/{name}", 0o700, uid=5) for name in "ab"] + [file("t/b/old")]
    upper = [file("t/a/new"), folder("t/b", 0o711, uid=6)]

    found = members_in(sortie, stack(sortie, lower, upper))

    assert [(found[name][0].mode, found[name][0].uid) for name in "ab"] == [(0o700, 5), (0o711, 6)]
    assert set(found) == {"a", "a/new", "b", "b/old"}


def test_hard_links_are_one_file(sortie):
    entries = [file("t/a", "x", 0o4750, uid=9), hard_link("t/b", "./t/a"), hard_link("t/c", "/t/b")]
    entries.append(file("t/twin", "x", 0o4750, uid=9))

    result = sortie("run", "--image", stack(sortie, entries), "-c", "stat -c %h:%a:%u /t/*")

    assert result.out.split() == [*["3:4750:9"] * 3, "1:4750:9"]


@pytest.mark.parametrize("more", [[], [hard_link("t/b", "t/a")]], ids=["single", "linked before"])
def test_a_hard_link_may_name_a_file_of_a_lower_layer(sortie, more):
    image = stack(sortie, [file("t/a", "one"), *more], [hard_link("t/c", "t/a")])

    assert sortie("run", "--image", image, "-c", "[ /t/c -ef /t/a ] && cat /t/c").out == "one"


def test_a_hard_link_outlives_its_original(sortie):
    lower = [file("t/a", "1"), hard_link("t/b", "t/a"), file("t/x", "2"), hard_link("t/y", "t/x")]
    upper = [whiteout("t/a"), file("t/x", "3"), hard_link("t/z", "t/x")]

    assert tree_in(sortie, stack(sortie, lower, upper)) == {"b": "1", "x": "3", "y": "2", "z": "3"}


def test_entries_follow_a_linked_folder_and_leave_the_link(sortie):
    upper = [file("bin/tool", "new"), whiteout("bin/vi"), hard_link("bin/again", "bin/tool")]
    line = "readlink /bin; cat /usr/bin/tool /usr/bin/again; [ ! -e /usr/bin/vi ]"

    assert sortie("run", "--image", stack(sortie, upper), "-c", line).out == "usr/bin\nnewnew"


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT], ids=["gnu", "pax"])
def test_names_are_kept_byte_for_byte(sortie, form):
    names = [
        "数据集",
        "cafe\u0301",
        "caf\u00e9",
        os.fsdecode(b"\xd6\xd0\xff"),
        "a b\\c\n",
        "n" * 255,
    ]
    entries = [file(f"t/{name}", str(i)) for i, name in enumerate(names)]
    entries += [symlink(f"t/to{i}", name) for i, name in enumerate(names)]
    entries += [hard_link(f"t/as{i}", f"t/{name}") for i, name in enumerate(names)]

    tree = tree_in(sortie, stack(sortie, layer_of(tar_of(entries, form))))

    for i, name in enumerate(names):
        assert (tree.pop(name), tree.pop(f"as{i}")) == (str(i), str(i))
        assert tree.pop(f"to{i}") == f"-> {name}"
    assert tree == {}


def test_layers_may_be_compressed_in_any_way(sortie):
    layers = [layer(file(f"t/{how}", "x"), compression=how) for how in ("gzip", "zstd", None)]
    tar = tar_of([file("t/mislabelled", "x")])
    layers.append(Layer(f"{LAYER}+gzip", tar, digest_of(tar)))
    for how in "gzip", "zstd":
        tar = tar_of([file(f"t/{how}-in-parts", "x")])
        parts = [layer_of(part, how) for part in (tar[:300], tar[300:])]
        layers.append(
            Layer(parts[0].media_type, b"".join(p.content for p in parts), digest_of(tar))
        )

    names = ["gzip", "zstd", "None", "mislabelled", "gzip-in-parts", "zstd-in-parts"]
    assert tree_in(sortie, stack(sortie, *layers)) == dict.fromkeys(names, "x")


@pytest.mark.parametrize("compression", ["gzip", None])
def test_a_layer_may_lack_its_padding_and_closing_blocks(sortie, compression):
    sizes = {"a": 512 + 5, "b": 1024, "c": 1024 + 512}
    tars = [tar_of([file(f"t/{name}", "whole")])[:size] for name, size in sizes.items()]

    image = stack(sortie, *(layer_of(tar, compression) for tar in tars))

    assert tree_in(sortie, image) == dict.fromkeys(sizes, "whole")


def test_empty_and_repeated_layers_count_in_their_place(sortie):
    one, two, gone = layer(file("t/a", "1")), layer(file("t/a", "2")), layer(whiteout("t/a"))
    empty = [layer(), layer_of(b""), layer_of(b"", None), layer(folder("./"))]

    assert tree_in(sortie, stack(sortie, one, *empty, two, one, one, busybox())) == {"a": "1"}
    assert tree_in(sortie, stack(sortie, one, gone, two, gone, one, two, *empty)) == {"a": "2"}


def test_an_image_may_have_more_layers_than_docker_allows(sortie):
    layers = [[file(f"t/{i}", "x"), file("t/last", str(i))] for i in range(130)]

    tree = tree_in(sortie, stack(sortie, *layers))

    assert tree == {str(i): "x" for i in range(130)} | {"last": "129"}


def test_too_many_layers_are_refused_with_the_limit(sortie):
    image = Image(*[layer()] * 401).save(sortie.base / "layout")

    assert "at most 400 layers" in refusal(sortie, image)


def test_an_image_without_layers_can_be_pulled(sortie):
    assert pull(sortie, Image().save(sortie.base / "layout"))["size"] == 0


def test_devices_and_the_overlay_s_own_attributes_are_left_out(sortie):
    hiding = {f"SCHILY.xattr.{space}.overlay.opaque": "y" for space in ("trusted", "user")}
    upper = [entry("t/null", tarfile.CHRTYPE, devmajor=1, devminor=3)]
    upper += [folder("t/d", pax_headers=hiding), file("t/d/new", "n")]

    tree = tree_in(sortie, stack(sortie, [file("t/d/old", "o")], upper))

    assert tree == {"d": None, "d/old": "o", "d/new": "n"}
