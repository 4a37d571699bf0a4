"""A team's server hands out the clients of its own release."""

import hashlib
import os
import shutil
import subprocess
import sys

from harness import BIN, PATIENCE


def test_a_stranger_gets_the_program_and_nothing_else_from_its_folder(team):
    listed = team.stranger.get("/downloads")["files"][0]

    program = team.stranger.request("GET", "/downloads/sortie", status=200).body

    assert program == (BIN / "sortie").read_bytes()
    digest = hashlib.sha256(program).hexdigest()
    assert listed == {"name": "sortie", "size": len(program), "sha256": digest}
    assert digest in team.admin("download").out
    for name in ("sortied", "sortie-runner", "sortie-arm64", "..%2Fbin%2Fsortie"):
        team.stranger.request("GET", f"/downloads/{name}", status=404)


def test_the_fetched_program_replaces_an_older_one_and_runs(team):
    mei = team.user("mei")
    old = mei.write("bin/sortie", "old")

    assert mei("download", "sortie", "-o", "bin").out == "bin/sortie\n"

    said = subprocess.check_output([old, "whoami"], env=mei.env, text=True, timeout=PATIENCE)
    assert "mei" in said
    assert "hands out no 'sortied'" in mei("download", "sortied", status=1).err


def test_pip_installs_the_wheels_from_their_addresses(team):
    mei = team.user("mei")
    wheels = [f["name"] for f in mei.json("download")["files"] if f["name"].endswith(".whl")]
    install = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]
    urls = [f"{team.url}/api/v1/downloads/{name}" for name in wheels]
    how = {"env": mei.env, "cwd": mei.folder, "text": True, "timeout": PATIENCE}

    subprocess.check_output([*install, "--no-index", "--no-compile", "-t", ".", *urls], **how)

    code = "import sortie, sortie_compat; print('sortie', sortie.__version__)"
    assert subprocess.check_output([sys.executable, "-c", code], **how) == mei("--version").out


def serve_from_a_copy(sortie):
    """Starts a server whose folder has no `sortie`, and returns that folder."""
    folder = sortie.folder / "programs"
    folder.mkdir()
    for name in ("sortied", "sortie-runner"):
        shutil.copy(BIN / name, folder)
    reader, writer = os.pipe()
    start = [folder / "sortied", "--detach", str(writer)]
    env = sortie.env | {"SORTIE_HOME": str(sortie.home)}
    subprocess.run(start, env=env, pass_fds=[writer], check=True, timeout=PATIENCE)
    os.close(writer)
    with open(reader) as told:
        assert told.readline() == "ready\n"
    return folder


def test_a_server_without_a_client_beside_it_starts_and_hands_out_no_other(sortie):
    serve_from_a_copy(sortie)

    assert "sortie" not in [each["name"] for each in sortie.json("download")["files"]]


def test_a_program_for_another_processor_replaces_nothing(sortie):
    for_sparc = b"\x7fELF" + bytes(14) + b"\x02\x00"
    (serve_from_a_copy(sortie) / "sortie").write_bytes(for_sparc)
    old = sortie.write("bin/sortie", "old")

    assert "another processor" in sortie("download", "sortie", "-o", "bin", status=1).err
    assert old.read_text() == "old"
