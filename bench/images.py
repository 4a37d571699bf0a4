"""The images that the benchmarks start containers from."""

import hashlib
import json
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from processes import run
from trials import write_random_file, write_small_files

MEDIA_TYPE = "application/vnd.oci.image"
LARGE_LAYERS = 10
FILES_PER_LAYER = 5_000
MB_PER_LAYER = 100


@dataclass(frozen=True)
class Image:
    """One content in two forms: an OCI layout, and the root that it unpacks to."""

    layout: Path
    root: Path


def add_blob(layout: Path, file: Path, kind: str) -> dict[str, object]:
    """Moves the file into the layout, and returns its descriptor."""
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    size = file.rename(layout / "blobs/sha256" / digest).stat().st_size
    return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": size}


def add_json(layout: Path, document: object, kind: str) -> dict[str, object]:
    (layout / "new").write_text(json.dumps(document))
    return add_blob(layout, layout / "new", f"{kind}.v1+json")


def write_layout(image: Image) -> None:
    """Each folder at the top of the root becomes a layer."""
    layout = image.layout
    (layout / "blobs/sha256").mkdir(parents=True)
    layers = []
    for name in sorted(os.listdir(image.root)):
        run(["tar", "--create", "--file", layout / "new", "-C", image.root, name], os.environ)
        layers.append(add_blob(layout, layout / "new", "layer.v1.tar"))
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
    }
    manifest = {"schemaVersion": 2, "config": add_json(layout, config, "config"), "layers": layers}
    index = {"schemaVersion": 2, "manifests": [add_json(layout, manifest, "manifest")]}
    (layout / "index.json").write_text(json.dumps(index))
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


def busybox_image(layout: Path, further_layers: int) -> Image:
    image = Image(layout, layout.with_suffix(".root"))
    (image.root / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", image.root / "bin/true")
    for number in range(further_layers):
        folder = image.root / f"layer{number}"
        folder.mkdir()
        write_small_files(folder, FILES_PER_LAYER, seed=number)
        write_random_file(folder / "library.so", MB_PER_LAYER)
    write_layout(image)
    return image
