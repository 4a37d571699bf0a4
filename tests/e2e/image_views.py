"""What a job sees of an image, and what the server says of its images."""

import io
import tarfile

from oci_images import Image, busybox, file, layer


def saying(word, *layers, **settings):
    """An image whose /word holds the word, above busybox and the layers."""
    return Image(busybox(), *layers, layer(file("word", word)), **settings)


def word_in(sortie, image, *flags):
    return sortie("run", "--image", image, *flags, "-c", "cat /word").out


def members_of(tar):
    """By path: (TarInfo, content), where a hard link has the content of its original."""
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        return {
            each.name: (each, archive.extractfile(each).read() if has_content(each) else None)
            for each in archive
        }


def has_content(info):
    return info.isfile() or info.islnk()


def members_in(sortie, image, top="t"):
    """What a job finds in /top, by the paths from there."""
    return members_of(sortie("run", "--image", image, "-c", f"cd /{top}; tar -cf - *").stdout)


def tree_in(sortie, image, top="t"):
    """By path: a file's text, "-> TARGET" for a link, and None for a folder."""
    return {
        path: f"-> {info.linkname}" if info.issym() else content and content.decode()
        for path, (info, content) in members_in(sortie, image, top).items()
    }


def pull(sortie, image, **options):
    return sortie.json("image", "pull", image, **options)


def refusal(sortie, image, **options):
    """What a pull says that fails, and adds no image."""
    before = listed(sortie)
    result = sortie("image", "pull", image, status=1, **options)
    assert result.out == "" and listed(sortie) == before
    assert "internal" not in result.err
    return result.err


def listed(sortie):
    """The names of each image, by its digest."""
    return {each["digest"]: each["names"] for each in sortie.json("image", "ls")}


def transfers(sortie):
    return list(sortie.home.glob("transfers/*"))
