"""A setup runs again when what it is made from changes, and only then."""

import pytest

from oci_images import busybox_image, file, script

STAMP = "cat /proc/sys/kernel/random/uuid >/stamp"
PROJECT = {
    "requirements.txt": "numpy\n-r more/extra.txt\n-cconstraints.txt  # see notes.txt\n",
    "constraints.txt": "numpy<2\n",
    "more/extra.txt": "--requirement deep.txt\n-r ../requirements.txt\n",
    "more/deep.txt": "scipy\n",
    "with space.txt": "pandas\n",
    "install.sh": "pip install -r constraints.txt\n",
    "library/pyproject.toml": "[project]\n",
    "library/source/module.py": "",
    "wheels/one.whl": "",
    "pyproject.toml": "[project]\n",
    "notes.txt": "",
    "train.py": "",
}


@pytest.fixture
def stamp(sortie, machine):
    """Runs a job, and returns what tells one run of its setup from another."""
    for path, content in PROJECT.items():
        sortie.write(path, content)
    machine.image = busybox_image(sortie, script("usr/bin/pip", "true"))

    def run(setup, *flags):
        return machine.run("--setup", f"{setup}; {STAMP}", *flags, "--", "cat", "/stamp").out

    return run


@pytest.mark.parametrize(
    ("setup", "counted", "ignored"),
    [
        (
            "pip install -r requirements.txt",
            ["requirements.txt", "constraints.txt", "more/extra.txt", "more/deep.txt"],
            ["train.py", "notes.txt", "more/other.txt"],
        ),
        ("pip install --requirement=./constraints.txt", ["constraints.txt"], ["requirements.txt"]),
        ('pip install -r "$PWD/constraints.txt"', ["constraints.txt"], ["train.py"]),
        ("pip install -r /sortie/work/constraints.txt", ["constraints.txt"], ["train.py"]),
        ("pip install -r 'with space.txt'", ["with space.txt"], ["train.py"]),
        ("pip install $(cat constraints.txt)", ["constraints.txt"], ["train.py"]),
        ("cd more && pip install -r deep.txt", ["more/deep.txt"], ["train.py"]),
        ("sh install.sh", ["install.sh", "constraints.txt"], ["train.py"]),
        (". ./install.sh", ["install.sh", "constraints.txt"], ["train.py"]),
        ("pip install ./library", ["library/source/module.py", "library/new.py"], ["train.py"]),
        ("pip install '.[test]'", ["train.py"], []),
        ("pip install -e .", ["pyproject.toml"], ["train.py"]),
        ("pip install -e library", ["library/pyproject.toml"], ["library/source/module.py"]),
        ("pip install wheels/*.whl", ["wheels/one.whl", "wheels/two.whl"], ["wheels/README"]),
        ("[ ! -e optional.txt ] || pip install -r optional.txt", ["optional.txt"], ["train.py"]),
    ],
)
def test_the_files_that_it_names_count_and_no_others(sortie, stamp, setup, counted, ignored):
    seen = [stamp(setup)]

    for path in ignored:
        sortie.write(path, "# changed\n")
    assert stamp(setup) == seen[0]

    for path in counted:
        sortie.write(path, PROJECT.get(path, "") + "# changed\n")
        seen.append(stamp(setup))
        assert len(set(seen)) == len(seen), path


def test_a_file_counts_by_its_content(sortie, stamp):
    setup = "pip install -r constraints.txt ./library"
    first = stamp(setup)
    sortie.write("constraints.txt", "numpy<3\n")
    assert stamp(setup) != first

    for path, content in PROJECT.items():
        sortie.write(path, content)

    assert stamp(setup) == first


def test_the_text_and_the_images_content_count(sortie, machine, stamp):
    first = stamp("pip install one")
    assert stamp("pip install two") != first

    machine.image = busybox_image(sortie, script("usr/bin/pip", "true"), tag="same")
    assert stamp("pip install one") == first

    machine.image = busybox_image(sortie, script("usr/bin/pip", "true"), file("new"), tag="same")
    assert stamp("pip install one") != first


def test_a_variable_counts_if_the_text_uses_it(stamp):
    setup = "pip install torch==$VERSION"
    first = stamp(setup, "-e", "VERSION=1", "-e", "SEED=1")

    assert stamp(setup, "-e", "VERSION=1", "-e", "SEED=2") == first
    assert stamp(setup, "-e", "VERSION=2", "-e", "SEED=1") != first


def test_how_the_job_runs_does_not_count(stamp):
    flags = ("--cpus=2", "--network=off", "--param=lr=1", "--param-style=none", "-n", "other")

    assert stamp("pip install one") == stamp("pip install one", *flags)


@pytest.mark.parametrize("way", ["mount", "here"])
def test_files_that_are_not_in_the_snapshot_count_too(sortie, stamp, way):
    flag = f"--mount={sortie.folder}:/outside" if way == "mount" else "--here"
    top = "/outside" if way == "mount" else "."
    setup = f"pip install -r {top}/constraints.txt --find-links {top}/wheels"
    seen = [stamp(setup, flag)]
    sortie.write("train.py", "changed")
    assert stamp(setup, flag) == seen[0]

    for path in ("constraints.txt", "wheels/two.whl"):
        sortie.write(path, "changed")
        seen.append(stamp(setup, flag))

    assert len(set(seen)) == 3
