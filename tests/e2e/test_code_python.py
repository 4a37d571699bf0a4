"""Python imports the snapshot's copy of the code, even where its paths lead to the original."""

import subprocess

import pytest

from harness import settle

# The original changes after the submission and before the import.
EDIT_THEN_IMPORT = """
echo 'print("edited")' > "$ORIGINAL"
python3 -B -c 'import mylib'
"""


def run_after_an_edit(sortie, module, *flags, env):
    original = sortie.write(module, "print('submitted')")
    return sortie("run", "-e", f"ORIGINAL={original}", *flags, "-c", EDIT_THEN_IMPORT, env=env)


@pytest.fixture
def site(sortie):
    """The site-packages of a virtualenv that is active and lies in the project, ignored."""
    venv = sortie.folder / ".venv"
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", venv], check=True)
    sortie.write(".gitignore", ".venv\nvendor\n")
    sortie.env["PATH"] = f"{venv}/bin:{sortie.env['PATH']}"
    return next(venv.glob("lib/python3*/site-packages"))


def install_finder(site, place):
    """What setuptools leaves for an editable install that a plain path cannot express."""
    (site / "__editable__.mylib-1.pth").write_text("import __editable___mylib_1_finder\n")
    (site / "__editable___mylib_1_finder.py").write_text(f"""
import importlib.util, sys
MAPPING: dict[str, str] = {{'mylib': '{place}'}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
""")


@pytest.mark.parametrize("form", ["{}/src", "{}/src/", "/nowhere:{}/src", "src", "{}/../alias/src"])
def test_pythonpath_leads_to_the_snapshot(sortie, form):
    (sortie.base / "alias").symlink_to(sortie.folder)

    result = run_after_an_edit(
        sortie, "src/mylib.py", env={"PYTHONPATH": form.format(sortie.folder)}
    )

    assert result.out == "submitted\n"


def test_pythonpath_given_as_a_flag_leads_to_the_snapshot(sortie):
    flag = f"PYTHONPATH={sortie.folder}/src"

    assert run_after_an_edit(sortie, "src/mylib.py", "-e", flag, env={}).out == "submitted\n"


def test_pythonpath_outside_the_folder_is_left_alone(sortie):
    search = f"{sortie.folder}-tools:/opt/lib"

    result = sortie("run", "--", "printenv", "PYTHONPATH", env={"PYTHONPATH": search})

    assert result.out.rpartition(":")[0] == search


@pytest.mark.parametrize("name", ["__editable__.mylib-1.pth", "easy-install.pth"])
def test_an_editable_install_by_path_leads_to_the_snapshot(sortie, site, name):
    (site / name).write_text(f"{sortie.folder}/src\n")

    assert run_after_an_edit(sortie, "src/mylib/__init__.py", env={}).out == "submitted\n"


def test_an_editable_install_by_finder_leads_to_the_snapshot(sortie, site):
    install_finder(site, sortie.folder / "src/mylib")

    assert run_after_an_edit(sortie, "src/mylib/__init__.py", env={}).out == "submitted\n"


def test_a_package_installed_under_another_name_gets_a_notice(sortie, site):
    install_finder(site, sortie.folder / "lib")

    result = run_after_an_edit(sortie, "lib/__init__.py", env={})

    assert result.out == "edited\n"
    assert f"imports from {sortie.folder}/lib itself, not from the snapshot" in result.err


def test_pythonpath_into_an_ignored_folder_still_works_and_gets_a_notice(sortie, site):
    vendor = sortie.folder / "vendor"

    result = run_after_an_edit(sortie, "vendor/mylib.py", env={"PYTHONPATH": str(vendor)})

    assert result.out == "edited\n"
    assert f"imports from {vendor} itself" in result.err


def test_the_active_virtualenv_is_the_jobs_without_being_copied(sortie, site):
    (site / "installed.py").write_text("print('from the virtualenv')")
    sortie.write("train.py", "import installed, os; print(sorted(os.listdir()))")

    result = sortie("run", "--", "python", "train.py")

    assert result.out == "from the virtualenv\n['.gitignore', 'train.py']\n"
    assert "not from the snapshot" not in result.err


@pytest.mark.parametrize("chosen_by", ["variable", "folder", "above", "root", "nothing"])
def test_an_editable_install_in_pyenvs_choice_leads_to_the_snapshot(sortie, chosen_by):
    pyenv = sortie.base / "pyenv"
    for version, place in (("3.11.7", "src"), ("3.9.1", "other")):
        site = pyenv / f"versions/{version}/lib/python3.x/site-packages"
        site.mkdir(parents=True)
        (site / "mylib.pth").write_text(str(sortie.write(f"{place}/mylib.py").parent))
    (pyenv / "shims").mkdir()
    (pyenv / "shims/python3").symlink_to("/usr/bin/python3")
    env = {"PATH": f"{pyenv}/shims:{sortie.env['PATH']}"}
    if chosen_by == "variable":
        env["PYENV_VERSION"] = "system:3.11.7"
    if chosen_by == "folder":
        sortie.write(".python-version", "3.11\r\n")
    if chosen_by == "above":
        (sortie.base / ".python-version").write_text("3.11.7")
    if chosen_by == "root":
        (pyenv / "version").write_text("3.11.7\n")

    search = sortie("run", "-c", "echo $PYTHONPATH", env=env).out

    assert ("/work/src" in search, "/work/other" in search) == (True, chosen_by == "nothing")


def test_what_pip_installs_as_editable_is_the_snapshots_though_edited_while_the_job_waits(
    sortie, site, gate
):
    # The machine's pip and setuptools serve, so that nothing is downloaded.
    (site / "machine.pth").write_text("/usr/lib/python3/dist-packages\n")
    sortie.write("pyproject.toml", '[project]\nname = "mylib"\nversion = "1"\n')
    module = sortie.write("src/mylib/__init__.py", "print('submitted')")
    python = sortie.folder / ".venv/bin/python3"
    install = [python, "-m", "pip", "--isolated", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "-e", sortie.folder], env=sortie.env, check=True)
    before = sortie.submit("-c", gate)
    job = sortie.submit("--after", before, "--", "python3", "-B", "-c", "import mylib")

    module.write_text("print('edited')")
    assert sortie.show(job)["state"] == "queued"
    gate.open()

    sortie("wait", job)
    assert sortie("logs", job).out == "submitted\n"
    assert subprocess.check_output([python, "-B", "-c", "import mylib"]) == b"edited\n"


@pytest.mark.parametrize("cache", [None, b"", b"SortieListings\1 torn"])
def test_an_editable_install_is_noticed_after_its_folder_was_seen_without(sortie, site, cache):
    sortie.write("src/mylib.py")
    remembered = sortie.home / "stat-cache/python"
    settle(site)
    sortie("run", "--", "true")
    if cache is not None:
        remembered.write_bytes(cache)

    (site / "easy-install.pth").write_text(f"{sortie.folder}/src\n")

    assert run_after_an_edit(sortie, "src/mylib.py", env={}).out == "submitted\n"
