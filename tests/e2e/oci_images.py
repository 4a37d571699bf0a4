"""Container images made from nothing but busybox, as OCI layouts.

For example:
    image = Image(busybox(), layer(file("etc/motd", "hello")), env={"MODE": "fast"})
    sortie("run", "--image", image.save(sortie.base / "layout"), "-c", "cat /etc/motd")
"""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

BUSYBOX = Path("/bin/busybox")
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
FOREIGN_ARCHITECTURE = "s390x"
INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"
TAG = "org.opencontainers.image.ref.name"


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def entry(path, kind, content=b"", **fields):
    """A member of a layer. The fields are those of TarInfo, such as mode, uid and gid."""
    info = tarfile.TarInfo(os.fsdecode(path))
    info.type, info.size, info.mtime = kind, len(content), 1_700_000_000
    for name, value in fields.items():
        setattr(info, name, value)
    return info, content


def file(path, content="", mode=0o644, **fields):
    return entry(path, tarfile.REGTYPE, os.fsencode(content), mode=mode, **fields)


def script(path, text):
    return file(path, f"#!/bin/sh\n{text}\n", mode=0o755)


def folder(path, mode=0o755, **fields):
    return entry(path, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(path, target, **fields):
    return entry(path, tarfile.SYMTYPE, linkname=os.fsdecode(target), mode=0o777, **fields)


def hard_link(path, target, **fields):
    return entry(path, tarfile.LNKTYPE, linkname=os.fsdecode(target), **fields)


def whiteout(path):
    parent, slash, name = path.rpartition("/")
    return file(f"{parent}{slash}.wh.{name}")


def opaque(path):
    return file(f"{path}/.wh..wh..opq")


def tar_of(entries, tar_format=tarfile.PAX_FORMAT):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tar_format) as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return stream.getvalue()


@dataclass(frozen=True)
class Blob:
    media_type: str
    content: bytes

    @functools.cached_property
    def digest(self):
        return digest_of(self.content)

    def descriptor(self):
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.content)}

    def path_in(self, layout):
        return Path(layout) / "blobs" / self.digest.replace(":", "/")


@dataclass(frozen=True)
class Layer(Blob):
    diff_id: str


def json_blob(media_type, document):
    return Blob(media_type, json.dumps(document).encode())


def layer_of(tar, compression="gzip"):
    """The compression is "gzip", "zstd" or None."""
    if compression == "gzip":
        return Layer(f"{LAYER}+gzip", gzip.compress(tar, 1, mtime=0), digest_of(tar))
    if compression == "zstd":
        packed = subprocess.run(["zstd", "-1"], input=tar, capture_output=True, check=True).stdout
        return Layer(f"{LAYER}+zstd", packed, digest_of(tar))
    return Layer(LAYER, tar, digest_of(tar))


def layer(*entries, compression="gzip"):
    return layer_of(tar_of(entries), compression)


@functools.cache
def busybox():
    """A base layer: the programs in /usr/bin, /bin as a link to it, and a user `worker` (1000)."""
    listed = subprocess.run([BUSYBOX, "--list"], capture_output=True, text=True, check=True)
    programs = [name for name in listed.stdout.split() if name != "busybox"]
    users = "root:x:0:0::/root:/bin/sh\nworker:x:1000:1000::/home/worker:/bin/sh\n"
    return layer(
        *map(folder, ("etc", "home", "usr", "usr/bin")),
        folder("root", 0o700),
        folder("tmp", 0o1777),
        symlink("bin", "usr/bin"),
        file("etc/passwd", users),
        file("etc/group", "root:x:0:\nworker:x:1000:\n"),
        file("usr/bin/busybox", BUSYBOX.read_bytes(), 0o755),
        *(symlink(f"usr/bin/{name}", "busybox") for name in programs),
    )


class Saveable:
    """What has a `manifest` and `blobs()`."""

    @property
    def digest(self):
        return self.manifest.digest

    def save(self, layout, tag="latest"):
        """Adds this to a layout, which it makes if need be. Returns the name for --image."""
        layout = Path(layout)
        (layout / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        for blob in self.blobs():
            blob.path_in(layout).write_bytes(blob.content)
        (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        index = layout / "index.json"
        listed = json.loads(index.read_text())["manifests"] if index.exists() else []
        listed = [each for each in listed if each["annotations"][TAG] != tag]
        listed.append(self.manifest.descriptor() | {"annotations": {TAG: tag}})
        index.write_text(json.dumps({"schemaVersion": 2, "manifests": listed}))
        return f"oci:{layout}:{tag}"


class Image(Saveable):
    """Further settings go into the configuration as they are, such as Entrypoint=["false"]."""

    def __init__(self, *layers, env=None, user=None, architecture=ARCHITECTURE, **settings):
        self.layers = layers
        self.platform = {"architecture": architecture, "os": "linux"}
        settings["Env"] = [f"{k}={v}" for k, v in ({"PATH": PATH} | (env or {})).items()]
        if user is not None:
            settings["User"] = user
        rootfs = {"type": "layers", "diff_ids": [each.diff_id for each in layers]}
        self.config = json_blob(CONFIG, self.platform | {"config": settings, "rootfs": rootfs})
        parts = {"config": self.config.descriptor(), "layers": [x.descriptor() for x in layers]}
        self.manifest = json_blob(MANIFEST, {"schemaVersion": 2, "mediaType": MANIFEST} | parts)

    def blobs(self):
        return [*self.layers, self.config, self.manifest]


class Index(Saveable):
    """One name for images of several architectures."""

    def __init__(self, *images):
        self.images = images
        listed = [each.manifest.descriptor() | {"platform": each.platform} for each in images]
        document = {"schemaVersion": 2, "mediaType": INDEX, "manifests": listed}
        self.manifest = json_blob(INDEX, document)

    def blobs(self):
        return [*(blob for each in self.images for blob in each.blobs()), self.manifest]


def busybox_image(sortie, *entries, tag="latest", **settings):
    """Saves busybox, with a layer of the entries if there are any. Returns the name for --image."""
    layers = [busybox(), layer(*entries)] if entries else [busybox()]
    return Image(*layers, **settings).save(sortie.base / "layout", tag)
