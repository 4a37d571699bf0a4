"""Builds packaging/images/pytorch-cpu from Debian and conda-forge. Run by scripts/test-image."""

import contextlib
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, Sortie
from oci_images import PATH, Image, file, layer, layer_of

RECIPES = ROOT / "packaging/images"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sortie-test"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
PASSED_ON = ("CONDA_CHANNEL", "http_proxy", "https_proxy", "no_proxy")
LONG_PATIENCE = 1200

ALLREDUCE = """
import horovod.torch as hvd
import torch

hvd.init()
total = hvd.allreduce(torch.tensor([10.0 ** hvd.rank()]), op=hvd.Sum)
print(f"rank {hvd.rank()} of {hvd.size()} has {total.item():.0f}")
"""

BLAS_LIBRARIES = """
import numpy, scipy.linalg, sklearn.linear_model, threadpoolctl

scipy.linalg.inv(numpy.eye(3) @ numpy.eye(3))
print(*{p["internal_api"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"})
"""


def debian_root():
    tar = CACHE / "bookworm-minbase.tar"
    if not tar.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            new = Path(folder) / tar.name
            mirror = os.environ.get("DEBIAN_MIRROR", "").split()
            command = ["mmdebstrap", "--variant=minbase", "bookworm", new, *mirror]
            subprocess.run(command, stdin=subprocess.DEVNULL, check=True)
            new.rename(tar)
    return tar.read_bytes()


def base_image(layout):
    """Stands in for micromamba's image, and trusts whom this machine trusts."""
    trusted = Path(ssl.get_default_verify_paths().cafile).read_bytes()
    additions = layer(
        file("usr/bin/micromamba", Path(shutil.which("micromamba")).read_bytes(), 0o755),
        file("etc/ssl/certs/ca-certificates.crt", trusted),
        compression=None,
    )
    return Image(layer_of(debian_root(), None), additions).save(layout)


def patiently(sortie, *args, **options):
    process = sortie.start(*args, stderr=subprocess.STDOUT, **options)
    output = os.fsdecode(process.communicate(timeout=LONG_PATIENCE)[0])
    assert process.returncode == 0, output[-5000:]
    return output


@pytest.fixture(scope="module")
def built():
    """A user who has built the image pytorch-cpu."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba and conda-forge")
    downloads = CACHE / "conda-packages"
    downloads.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="sortie-test-") as base,
        contextlib.closing(Sortie(Path(base).resolve())) as sortie,
    ):
        flags = ["--image", base_image(sortie.base / "layout")]
        flags += ["--set-env", f"PATH=/opt/conda/bin:{PATH}"]
        flags += ["--mount", f"{downloads}:/downloads:rw", "-e", "CONDA_PKGS_DIRS=/downloads"]
        flags += [f"--env={name}={os.environ[name]}" for name in PASSED_ON if name in os.environ]
        patiently(sortie, "image", "build", "pytorch-cpu", RECIPES / "pytorch-cpu/job.yaml", *flags)
        yield sortie


def run_in_image(sortie, *args, **options):
    return patiently(sortie, "run", "--image", "pytorch-cpu", "--network", "off", *args, **options)


def test_inspect_reports_the_versions_that_the_image_imports(built):
    shown = built.json("image", "inspect", "pytorch-cpu")
    assert shown["system"].startswith("Debian GNU/Linux 12")
    assert shown["mkl"]
    assert shown["mpi"].startswith(("Open MPI", "MPICH"))
    assert shown["cuda"] is None
    packages = {name: v for group in shown["packages"].values() for name, v in group.items()}
    modules = ["torch", "torchvision", "horovod", "mpi4py", "numpy", "scipy", "numba", "numexpr"]
    modules += ["sklearn", "pandas", "matplotlib", "seaborn", "bokeh", "jupyterlab"]
    script = f"for name in {modules}: print('is', __import__(name).__version__)"
    imported = re.findall(r"^is (.*)", run_in_image(built, "--", "python3", "-c", script), re.M)
    assert imported == [packages[name] for name in modules]
    assert f"Python {shown['python']}\n" in run_in_image(built, "--", "python3", "--version")


def test_the_scientific_stack_computes_with_mkl(built):
    assert "mkl" in run_in_image(built, "--", "python3", "-c", BLAS_LIBRARIES).splitlines()


def test_two_horovod_processes_sum_a_tensor(built):
    built.write("allreduce.py", ALLREDUCE)
    output = run_in_image(built, "--", "horovodrun", "-np", "2", "python3", "allreduce.py")
    assert "rank 0 of 2 has 11" in output
    assert "rank 1 of 2 has 11" in output


def test_lenet_learns_fashion_mnist_in_the_image(built):
    if not FASHION_MNIST.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    built("dataset", "add", "fashion-mnist", FASHION_MNIST)
    # More threads would only wait for each other on a busy machine.
    output = run_in_image(built, "job.yaml", "-e", "OMP_NUM_THREADS=1", cwd=ROOT / "examples/lenet")
    assert float(re.search(r"test accuracy ([\d.]+)%", output)[1]) > 80
