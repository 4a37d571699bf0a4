"""An archive is unpacked as it is added, into the same snapshot as its folder would give."""

import os
import subprocess
import tarfile
import zipfile

import pytest

from archives import COMPRESSORS, FORMATS, WINDOWS, add_archive, archive_of, tar_of, zip_of
from assets import EMPTY, SAMPLE, Link, MiB, fetched, lay_out, listed, noise, store_size, tree_of

LONG = {"/".join(["folder" * 10] * 4): b"far down"}


def pack(folder, line):
    subprocess.run(line, shell=True, cwd=folder, check=True, env={"PATH": "/usr/bin:/bin"})


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.zip", "zip -qry ../a.zip ."),
        ("zip64.ZIP", "zip -qry -fz ../zip64.ZIP ."),
        (
            "streamed.zip",
            # Some builds of zip refuse to write a link to a pipe.
            "find . ! -type l | zip -q - -@ | cat >../streamed.zip"
            " && find . -type l | zip -qy ../streamed.zip -@",
        ),
        ("bzip2.zip", "zip -qry -Z bzip2 ../bzip2.zip ."),
        ("a.tar", "tar -cf ../a.tar ."),
        ("pax.tgz", "tar --format=pax -czf ../pax.tgz *"),
        ("a.tar.xz", "tar -cJf ../a.tar.xz ."),
        ("a.tar.bz2", "tar -cjf ../a.tar.bz2 ."),
        ("a.tar.zst", "tar --zstd -cf ../a.tar.zst ."),
        ("long.tar.zst", "tar -c . | zstd --long >../long.tar.zst"),
        ("pzstd.tar.zst", "tar -c . | pzstd -q -p 1 >../pzstd.tar.zst"),
        ("misnamed.tar.gz", "tar -cf ../misnamed.tar.gz ."),
    ],
)
def test_an_archive_gives_the_snapshot_of_its_folder(sortie, name, line):
    folder = lay_out(sortie, SAMPLE | LONG | {"chunks": noise(MiB // 2)})
    pack(folder, line)

    unpacked = sortie.json("dataset", "add", "set", sortie.base / name)

    assert unpacked["origin"]["type"] == "archive"
    assert fetched(sortie, "set") == tree_of(folder)
    assert not sortie.json("dataset", "add", "set", folder)["created"]


def test_a_zip_may_have_more_entries_than_its_old_fields_can_count(sortie):
    with zipfile.ZipFile(sortie.folder / "many.zip", "w") as archive:
        for n in range(66_000):
            archive.writestr(str(n), b"")
        archive.writestr("last", b"last")

    assert sortie.json("dataset", "add", "set", "many.zip")["files"] == 66_001

    assert fetched(sortie, "set", "last") == {"last": b"last"}


@pytest.mark.parametrize(
    "names",
    [["测试.txt", "謀.txt"], ["目录/图片.png"], ["目录/图片.png", "说明.txt"]],
    ids=["a byte is a backslash", "valid as UTF-8", "partly valid as UTF-8"],
)
def test_names_from_chinese_windows_are_read_as_gbk(sortie, names):
    tree = {name: name.encode() for name in names}
    assert "謀".encode("gbk") == b"\xd6\x5c"
    assert "目录/图片".encode("gbk").decode("utf-8")

    add_archive(sortie, "a.zip", zip_of(tree, system=WINDOWS, encoding="gbk"))

    assert fetched(sortie, "set") == tree


@pytest.mark.parametrize("name", ["测试.txt", "caf\u00e9", "cafe\u0301"])
def test_unmarked_utf8_from_macos_stays_and_its_side_files_go(sortie, name):
    tree = {name: b"text", f"__MACOSX/._{name}": b"notes"}

    added = add_archive(sortie, "a.zip", zip_of(tree, encoding="utf-8"))

    assert fetched(sortie, "set") == {name: b"text"}
    assert "__MACOSX" in added.err


def test_marked_utf8_from_windows_stays(sortie):
    add_archive(sortie, "a.zip", zip_of({"café": b"1"}, system=WINDOWS))

    assert fetched(sortie, "set") == {"café": b"1"}


def test_backslashes_from_windows_part_folders(sortie):
    tree = {"a\\b": b"1", "謀\\謀.txt": b"2", "a/c\\d": b"3", "empty\\": b""}

    add_archive(sortie, "a.zip", zip_of(tree, system=WINDOWS, encoding="gbk"))

    assert fetched(sortie, "set") == {"a/b": b"1", "謀/謀.txt": b"2", "a/c/d": b"3", "empty": EMPTY}


def test_a_backslash_in_a_tar_file_is_part_of_the_name(sortie):
    add_archive(sortie, "a.tar", tar_of({"a\\b": b"1"}))

    assert fetched(sortie, "set") == {"a\\b": b"1"}


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("BIG5", "許功蓋"), ("CP932", "表.txt"), ("cp437", "Öl"), ("UTF-8", "Öl")],
)
def test_an_encoding_can_be_named(sortie, encoding, name):
    tree = {name: b"1"}
    packed = zip_of(tree, system=WINDOWS, encoding=encoding)

    add_archive(sortie, "a.zip", packed, "--encoding", encoding)
    add_archive(sortie, "a.tar", tar_of(tree, encoding=encoding), "--encoding", encoding)

    assert fetched(sortie, "set@1") == tree
    assert listed(sortie, "--all") == ["set@1"]


def test_names_in_a_tar_file_are_bytes(sortie):
    tree = {os.fsdecode(b"\xff\xfe"): b"1", "cafe\u0301": b"2", "caf\u00e9": b"3"}

    for form in tarfile.GNU_FORMAT, tarfile.PAX_FORMAT:
        add_archive(sortie, "a.tar", tar_of(tree, format=form))
        assert fetched(sortie, "set") == tree


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_every_member_of_a_compressed_file_is_read(sortie, ending):
    tar, compress = tar_of(SAMPLE), COMPRESSORS[ending]
    members = [compress(part) for part in (tar[:700], b"", tar[700:3584], tar[3584:])]

    add_archive(sortie, f"a.{ending}", b"".join(members))

    assert fetched(sortie, "set") == SAMPLE


def test_a_hard_link_is_a_copy_of_what_was_there_then(sortie):
    links = [("sub/b", tarfile.LNKTYPE, "./a"), ("a", tarfile.REGTYPE, "")]

    add_archive(sortie, "a.tar", tar_of({"a": b"first"}, *links))

    assert fetched(sortie, "set") == {"a": b"", "sub/b": b"first"}


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_sparse_file_has_its_holes_filled(sortie, form):
    folder = lay_out(sortie, {"z": b"after"})
    for name, content in ("middle", b"island"), ("hole", b""):
        with (folder / name).open("wb") as file:
            file.truncate(MiB + 1)
            file.seek(MiB // 2)
            file.write(content)
    pack(folder, f"tar --sparse --format={form} -cf ../a.tar .")
    assert (sortie.base / "a.tar").stat().st_size < MiB

    sortie("dataset", "add", "set", "../a.tar")

    assert fetched(sortie, "set") == tree_of(folder)


def test_devices_and_stray_links_are_named_in_notices(sortie):
    tree = {"a": b"1", "away": Link("../x")}
    special = [("pipe", tarfile.FIFOTYPE, ""), ("disk", tarfile.BLKTYPE, "")]

    added = add_archive(sortie, "a.tar", tar_of(tree, *special))

    assert fetched(sortie, "set") == tree
    assert "pipe, disk" in added.err
    assert "away -> ../x" in added.err


def test_keep_packed_stores_an_archive_whole_even_a_broken_one(sortie):
    for content in zip_of(SAMPLE), zip_of(SAMPLE)[:100]:
        add_archive(sortie, "a.zip", content, "--keep-packed")
        assert fetched(sortie, "set") == {"a.zip": content}


def test_checkpoints_and_archives_inside_data_stay_whole(sortie):
    inner = {"inner.zip": zip_of(SAMPLE)}

    add_archive(sortie, "model.pt", inner["inner.zip"])
    add_archive(sortie, "outer.tar", tar_of(inner))
    sortie("dataset", "add", "set", lay_out(sortie, inner))

    assert fetched(sortie, "set@1") == {"model.pt": inner["inner.zip"]}
    assert fetched(sortie, "set@2") == inner
    assert listed(sortie) == ["set@2"]


def test_the_same_files_in_any_format_are_stored_once_and_the_archive_never(sortie):
    tree = {"big": noise(MiB // 2)}

    for ending in FORMATS:
        add_archive(sortie, f"a.{ending}", archive_of(tree, ending))

    assert listed(sortie, "--all") == ["set@1"]
    assert MiB // 2 < store_size(sortie) < 0.6 * MiB


def test_an_archive_that_the_server_cannot_see_is_uploaded(sortie, root):
    sortie("server", "start")
    sortie.write("../elsewhere/a.zip", zip_of(SAMPLE))
    sortie.write("here/a.zip", zip_of({"wrong": b"the server's own file"}))
    cover = 'mount --bind ../elsewhere here; exec "$@"'
    sortie.prefix = ["unshare", "--mount", "sh", "-ec", cover, "sh"]

    sortie("dataset", "add", "set", "here/a.zip")

    assert fetched(sortie, "set") == SAMPLE
