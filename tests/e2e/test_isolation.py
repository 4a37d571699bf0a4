"""A team's job is nobody on the machine, and sees neither the server nor other jobs."""

import re
from pathlib import Path

import pytest

import lab as labs
from lab import EACH_WAY, hold, lab_fixture

lab = lab_fixture("lab", EACH_WAY)
where = labs.with_and_without_image


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def test_on_the_machine_a_job_is_an_unprivileged_user(lab, where):
    _, pid = hold(lab.user("mei"), lab, "touch /shared/made", *where, *lab.machine.share)

    status = status_of(pid)
    assert status["Uid"] == status["Gid"] == [str(lab.host_id)] * 4
    assert "0" not in status["Groups"]
    assert status["NoNewPrivs"] == ["1"]
    assert (lab.shared / "made").stat().st_uid == lab.host_id


def test_inside_an_image_it_is_root_and_can_install(lab):
    install = "mkdir /opt; echo 'echo installed' >/usr/bin/new; chmod 755 /usr/bin/new"
    drop = "chown worker:worker /opt; su worker -c true"

    result = lab.user("mei")(
        "run", "--image", lab.machine.image, "-c", f"id -u\n{install}\n{drop}\nnew"
    )

    assert result.out == "0\ninstalled\n"


def test_without_an_image_it_has_the_machines_programs_and_a_name_but_no_rights(lab):
    line = "python3 -c 'print(6 * 7)'; id -un; echo $USER $HOME; grep CapEff /proc/self/status"

    out = lab.user("mei")("run", "-c", line).out

    assert out.split() == ["42", "mei", "mei", "/home/mei", "CapEff:", "0" * 16]


def test_system_folders_are_read_only_and_home_and_tmp_are_its_own(lab):
    tools = lab.folder("tools", 0o777, version="1\n")
    lab.configure(system=[tools])
    mei = lab.user("mei")
    scratch = f"/tmp/{lab.base.name}.scratch"

    mounts = mei("run", "-c", f"touch {scratch} $HOME/own && cat /proc/self/mounts").out

    modes = {line.split()[1]: line.split()[3][:2] for line in mounts.splitlines()}
    assert [modes[path] for path in ("/usr", "/etc", "/sys", str(tools))] == ["ro"] * 4
    refused = mei("run", "-c", f"cat {tools}/version; touch {tools}/new", status=1)
    assert (refused.out, "Read-only file system" in refused.err) == ("1\n", True)
    assert not Path(scratch).exists()
    mei("run", "-c", f"test ! -e {scratch} && test ! -e $HOME/own")


def test_code_goes_in_and_results_come_out(lab, where):
    mei = lab.user("mei")
    mei.write("src/input", "given\n")
    line = "cp src/input src/copy; chmod 600 src/copy; echo made >$SORTIE_OUTPUT_DIR/model"

    mei("run", *where, "-c", line)

    assert mei.result(1, "workdir/src/copy") == b"given\n"
    assert mei.result(1, "output/model") == b"made\n"


def test_it_sees_neither_the_servers_state_nor_other_folders_of_the_machine(lab, where):
    beside = lab.folder("beside", notes="open to every user of the machine")
    mei = lab.user("mei")
    paths = [lab.admin.home, beside, *lab.admin.home.iterdir()]
    assert any(path.is_socket() for path in paths)
    line = f"for path in {' '.join(map(str, paths))}; do test ! -e $path || echo $path; done"

    assert mei("run", *where, "-c", line).out == ""
    assert ".sock" not in mei("run", *where, "--", "cat", "/proc/net/unix").out


def test_the_servers_state_is_hidden_where_it_lies_in_a_system_folder(lab):
    lab.base.chmod(0o755)
    lab.configure(system=[lab.base])
    lab.folder("beside", notes="seen\n")

    line = f"cat {lab.base}/beside/notes; ls -A {lab.admin.home}; true"

    assert lab.user("mei")("run", "-c", line).out == "seen\n"


def test_it_sees_neither_the_files_nor_the_processes_of_another_job(lab, where):
    places = ". $SORTIE_OUTPUT_DIR $SORTIE_CACHE_DIR $HOME /tmp /dev/shm"
    hold(lab.user("mei"), lab, f"for each in {places}; do touch $each/of-mei; done", *where)
    skipped = " -o ".join(f"-path /{name}" for name in ("proc", "sys", "usr", "opt", "etc"))
    line = f"touch of-li; busybox find / '(' {skipped} ')' -prune -o -name 'of-*' -print; true"
    li = lab.user("li")

    found = li("run", *where, "-c", line).out.split()
    processes = li("run", *where, "--", "busybox", "ps", "-o", "args").out

    assert [Path(path).name for path in found] == ["of-li"]
    assert "ps -o args" in processes
    assert not re.search("sleep|sortied", processes)


def test_its_environment_has_nothing_of_the_server_or_of_the_caller(lab, where):
    lab.admin.env["OF_THE_SERVER"] = "private"
    mei = lab.user("mei")
    mei.env |= {"OF_THE_CALLER": "private", "PASSED": "on"}

    out = mei("run", *where, "-e", "PASSED", "--", "env").out

    assert "PASSED=on\n" in out
    for private in ("private", mei.env["SORTIE_TOKEN"], str(lab.admin.home)):
        assert private not in out


@pytest.mark.parametrize("lab", [("root", None), ("lone", None)], indirect=True, ids=str)
def test_an_administrators_job_is_confined_too(lab):
    line = f"test ! -e {lab.admin.home} && id -u"

    assert lab.admin("run", "-c", line).out == f"{lab.host_id}\n"


@pytest.mark.parametrize("lab", [("root", None)], indirect=True, ids=str)
def test_the_administrator_chooses_the_ids_and_further_groups(lab, where):
    lab.configure(ids=700_000, groups=[4400])
    group = lab.folder("shared/group", 0o750, notes="for the group\n")
    lab.inside.run(f"chgrp 4400 {group}")

    _, pid = hold(lab.user("mei"), lab, "cat /shared/group/notes", *where, *lab.machine.share)

    assert (status_of(pid)["Uid"], status_of(pid)["Groups"]) == (["700000"] * 4, ["4400"])
