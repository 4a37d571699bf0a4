"""`image inspect` reads what an image holds from its files, and runs nothing."""

import json

import pytest

from oci_images import (
    ARCHITECTURE,
    FOREIGN_ARCHITECTURE,
    PATH,
    Image,
    file,
    folder,
    layer,
    symlink,
    whiteout,
)

GROUPS = ["Base", "Numerical", "Data Science", "NLP", "CV", "Other"]
LOCAL = "usr/local/lib/python3.12/site-packages"
DEBIAN = "usr/lib/python3/dist-packages"
CONDA = "opt/conda/lib/python3.10/site-packages"
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def python(prefix, version):
    """With its headers if the version has three parts."""
    series = ".".join(version.split(".")[:2])
    entries = [file(f"{prefix}/bin/python{series}", mode=0o755)]
    entries += [symlink(f"{prefix}/bin/python3", f"python{series}")]
    if version != series:
        text = f'#define PY_VERSION_HEX 0\n#define PY_VERSION              "{version}"\n'
        entries += [file(f"{prefix}/include/python{series}/patchlevel.h", text)]
    return entries


def wheels(site, *names):
    return [file(f"{site}/{name}.dist-info/METADATA") for name in names]


def conda(*names):
    return [file(f"opt/conda/conda-meta/{name}.json", "{}") for name in names]


def dpkg(installed, removed=()):
    states = [(installed, "install ok installed"), (dict(removed), "deinstall ok config-files")]
    records = [
        f"Package: {name}\nStatus: {state}\nVersion: {version}\nDescription: a\n Version: 0\n"
        for packages, state in states
        for name, version in packages.items()
    ]
    return file("var/lib/dpkg/status", "\n".join(records))


def save(sortie, *entries, **settings):
    return Image(layer(*entries), **settings).save(sortie.base / "layout")


def inspect(sortie, *entries, **settings):
    return sortie.json("image", "inspect", save(sortie, *entries, **settings))


def packages(report):
    return {group: dict(found) for group, found in dict(report["packages"]).items() if found}


def test_pip_s_packages_are_grouped_under_their_import_names(sortie):
    names = ["torch-2.1.0+cpu", "paddlepaddle_gpu-2.6.1", "numpy-1.26.4", "scikit_learn-1.4.0"]
    names += ["opencv_python_headless-4.9.0.80", "Pillow-10.2.0", "jieba-0.42.1"]
    names += ["torchmetrics-1.3.0", "zope.event-5.0", "~umpy-1.0"]

    report = inspect(sortie, *python("usr/local", "3.12.1"), *wheels(LOCAL, *names))

    assert (report["python"], report["cuda"]) == ("3.12.1", None)
    assert list(dict(report["packages"])) == GROUPS
    assert packages(report) == {
        "Base": {"torch": "2.1.0+cpu", "paddle": "2.6.1"},
        "Numerical": {"numpy": "1.26.4"},
        "Data Science": {"sklearn": "1.4.0"},
        "NLP": {"jieba": "0.42.1"},
        "CV": {"cv2": "4.9.0.80", "PIL": "10.2.0"},
        "Other": {"torchmetrics": "1.3.0", "zope-event": "5.0"},
    }


def test_debian_s_python_has_pip_s_packages_before_its_own(sortie):
    report = inspect(
        sortie,
        file("usr/lib/os-release", 'NAME=Debian\nPRETTY_NAME="Debian GNU/Linux 12 (bookworm)"\n'),
        symlink("etc/os-release", "../usr/lib/os-release"),
        *python("usr", "3.11"),
        dpkg({"python3.11-minimal": "3.11.2-6", "libopenmpi3": "4.1.4-3+b1"}),
        file(f"{DEBIAN}/numpy-1.24.2.egg-info/PKG-INFO"),
        file(f"{DEBIAN}/scipy.egg-info/PKG-INFO", "Metadata-Version: 2.1\nVersion: 1.10.1\n"),
        file(f"{DEBIAN}/apex-0.1-py3.11.egg-info"),
        *wheels("usr/local/lib/python3.11/dist-packages", "numpy-2.0.0"),
    )

    assert (report["system"], report["python"]) == ("Debian GNU/Linux 12 (bookworm)", "3.11.2")
    assert report["mpi"] == "Open MPI 4.1.4-3+b1"
    numerical = {"numpy": "2.0.0", "scipy": "1.10.1"}
    assert packages(report) == {"Base": {"apex": "0.1"}, "Numerical": numerical}


def test_conda_s_python_counts_if_the_path_leads_to_it(sortie):
    entries = [*python("usr", "3.8.10"), *python("opt/conda", "3.10.13")]
    entries += [symlink("opt/conda/lib/python3.1", "python3.10"), *wheels(CONDA, "torch-1.12.1")]
    entries += conda("cudatoolkit-11.3.1-h2bc_2", "cudnn-8.2.1-cuda11.3_0", "nccl-2.14.3.1-h0_0")
    entries += conda("mkl-2023.1.0-h213_1", "mkl-service-2.4.0-py310_1", "py-opencv-4.6.0-py310_2")

    report = inspect(sortie, *entries, env={"PATH": f"/opt/conda/bin:{PATH}"})

    found = [report[name] for name in ("python", "cuda", "cudnn", "nccl", "mkl")]
    assert found == ["3.10.13", "11.3.1", "8.2.1", "2.14.3.1", "2023.1.0"]
    assert packages(report) == {"Base": {"torch": "1.12.1"}, "CV": {"cv2": "4.6.0"}}
    assert inspect(sortie, *entries)["python"] == "3.8.10"


@pytest.mark.parametrize("open_to_system", [False, True])
@pytest.mark.parametrize("copied", [False, True], ids=["linked", "copied"])
def test_a_venv_shows_the_system_s_packages_only_if_it_sees_them(sortie, open_to_system, copied):
    program = "opt/venv/bin/python3"
    settings = "home = /usr/local/bin\nversion = 3.12.1\n"
    settings += f"include-system-site-packages = {json.dumps(open_to_system)}\n"
    report = inspect(
        sortie,
        *python("usr/local", "3.12.1"),
        *wheels(LOCAL, "numpy-1.0", "scipy-1.0"),
        file(program, mode=0o755) if copied else symlink(program, "/usr/local/bin/python3"),
        file("opt/venv/pyvenv.cfg", settings),
        *wheels("opt/venv/lib/python3.12/site-packages", "numpy-2.0"),
        env={"PATH": f"/opt/venv/bin:{PATH}"},
    )

    expected = {"numpy": "2.0"} | ({"scipy": "1.0"} if open_to_system else {})
    assert (report["python"], packages(report)) == ("3.12.1", {"Numerical": expected})


def test_packages_of_the_image_s_user_and_on_its_python_path_count(sortie):
    report = inspect(
        sortie,
        *python("usr/local", "3.12.1"),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\nada:x:1000:100::/home/ada:/bin/sh\n"),
        *wheels("home/ada/.local/lib/python3.12/site-packages", "numpy-2.0", "scipy-2.0"),
        *wheels("opt/vendor", "scipy-3.0"),
        *wheels(LOCAL, "numpy-1.0"),
        user="1000:100",
        env={"PYTHONPATH": ":/opt/vendor"},
    )

    assert packages(report) == {"Numerical": {"numpy": "2.0", "scipy": "3.0"}}


def test_a_package_that_a_later_layer_replaced_has_its_new_version(sortie):
    lower = layer(*python("usr/local", "3.12.1"), *wheels(LOCAL, "numpy-1.0"))
    upper = layer(whiteout(f"{LOCAL}/numpy-1.0.dist-info"), *wheels(LOCAL, "numpy-2.0"))

    report = sortie.json("image", "inspect", Image(lower, upper).save(sortie.base / "layout"))

    assert packages(report) == {"Numerical": {"numpy": "2.0"}}


APT = {"cuda-cudart-12-1": "12.1.105-1", "libcudnn8": "8.9.0.131-1+cuda12.1"}
APT |= {"libcudnn8-dev": "0", "libnccl2": "2.17.1-1+cuda12.1"}
PIP = "nvidia_cuda_runtime_cu12-12.4.127", "nvidia_cudnn_cu12-9.1.0.70", "nvidia_nccl_cu12-2.21.5"
FILES = "libcudart.so.11.0.221", "libcudnn.so.8", "libcudnn.so.8.0.5", "libnccl.so.2.7.8"
TOOLKIT = [symlink("usr/local/cuda", "/etc/alternatives/cuda")]
TOOLKIT += [symlink("etc/alternatives/cuda", "/usr/local/cuda-x")]
PYTHON = python("usr/local", "3.12.1")
# Entries, variables, and the versions of CUDA, cuDNN and NCCL.
CUDA = {
    "apt": ([dpkg(APT)], {}, ["12.1.105-1", "8.9.0.131-1+cuda12.1", "2.17.1-1+cuda12.1"]),
    "cudnn 9": ([dpkg({"libcudnn9-cuda-12": "9.1.0.70-1"})], {}, [None, "9.1.0.70-1", None]),
    "removed": ([dpkg({}, removed=APT)], {}, [None] * 3),
    "pip first": (
        [dpkg(APT), *PYTHON, *wheels(LOCAL, *PIP)],
        {},
        ["12.4.127", "9.1.0.70", "2.21.5"],
    ),
    "torch": ([*PYTHON, *wheels(LOCAL, "torch-2.1.0+cu118")], {}, ["11.8", None, None]),
    "files": ([file(f"{LIBRARIES}/{name}") for name in FILES], {}, ["11.0.221", "8.0.5", "2.7.8"]),
    "version.json": (
        [*TOOLKIT, file("usr/local/cuda-x/version.json", '{"cuda": {"version": "11.8.0"}}')],
        {"CUDA_VERSION": "10.0"},
        ["11.8.0", None, None],
    ),
    "version.txt": (
        [*TOOLKIT, file("usr/local/cuda-x/version.txt", "CUDA Version 10.1.243\n")],
        {"CUDNN_VERSION": "7.6.5.32", "NCCL_VERSION": "2.4.8"},
        ["10.1.243", "7.6.5.32", "2.4.8"],
    ),
}


@pytest.mark.parametrize("kind", CUDA)
def test_cuda_cudnn_and_nccl_are_found_however_they_were_installed(sortie, kind):
    entries, env, versions = CUDA[kind]

    report = inspect(sortie, *entries, env=env)

    assert [report["cuda"], report["cudnn"], report["nccl"]] == versions


def test_odd_files_are_passed_over(sortie):
    report = inspect(
        sortie,
        *PYTHON,
        symlink("etc/os-release", "os-release"),
        symlink("usr/local/sbin/python3", "/nowhere"),
        folder("var/lib/dpkg/status"),
        file("usr/local/cuda/version.json", "[{"),
        file("usr/local/conda-meta/--"),
        *wheels(LOCAL, "", "-", "a-", "numpy-1.0"),
    )

    assert (report["system"], report["python"], report["cuda"]) == (None, "3.12.1", None)
    assert packages(report)["Numerical"] == {"numpy": "1.0"}


def test_the_text_has_every_group_and_folds_the_rest(sortie):
    release = file("etc/os-release", b'PRETTY_NAME="Odd\x1b[2J \xff"\n')
    name = save(sortie, release, *PYTHON, *wheels(LOCAL, "torch-2.1.0", "six-1.16.0"), dpkg(APT))

    text, whole = (sortie("image", "inspect", name, *flags).out for flags in ([], ["--all"]))

    rows = [line.split() for line in text.splitlines()]
    for row in "Python 3.12.1", "CUDA 12.1.105-1", "torch 2.1.0", "suits local":
        assert row.split() in rows
    assert all(f"[{group}]" in text for group in GROUPS)
    assert "1 more" in text and "six" not in text and "six" in whole
    assert "\x1b" not in text


def test_an_image_for_another_processor_can_be_inspected(sortie):
    report = inspect(sortie, *PYTHON, architecture=FOREIGN_ARCHITECTURE)

    assert report["python"] == "3.12.1"
    assert all(each in report["suits"][0]["obstacle"] for each in (ARCHITECTURE, "s390x"))


def test_inspect_pulls_what_is_not_here(sortie, registry):
    name = registry.add(Image(layer(*PYTHON)))

    result = sortie("image", "inspect", name, "--json")

    assert json.loads(result.out)["python"] == "3.12.1" and "pulling" in result.err
