"""Where a job cannot be confined it does not run, and the server and `doctor` say why."""

import json

import pytest

from containers import RUNTIMES
from lab import BOTH_ENDS, EACH_WAY, NETWORK_PROGRAMS, lab_fixture

lab = lab_fixture("lab", BOTH_ENDS)


def findings(lab):
    """By subject, the last as "health: message; hint"."""
    result = lab.admin("doctor", "--json", status=None)
    found = json.loads(result.out)["findings"]
    assert result.returncode == any(each["health"] == "problem" for each in found)
    return {x["subject"]: f"{x['health']}: {x['message']}; {x['hint']}" for x in found}


def refusal(lab):
    result = lab.user("mei")("run", *lab.machine.share, "-c", "touch /shared/ran", status=125)
    assert list(lab.shared.iterdir()) == []
    return result.err


def test_without_a_runtime_every_job_is_refused_before_it_waits(lab):
    for name in RUNTIMES:
        lab.hide(name)

    assert f"confined jobs need '{lab.machine.runtime}'" in refusal(lab)
    assert lab.admin.json("ls", "--everyone") == []
    assert findings(lab)["confinement"].startswith("problem: no job can be confined")


def test_with_a_broken_runtime_no_job_runs_unconfined(lab):
    broken = lab.admin.write("../tools/runtime", "#!/bin/sh\necho out of order >&2; exit 1", 0o755)
    lab.base.chmod(0o755)
    lab.configure(pool={"runtime": broken})

    assert "out of order" in refusal(lab)
    assert findings(lab)["confinement"].startswith("problem")
    assert "out of order" in findings(lab)["confinement"]


def test_without_user_namespaces_the_refusal_names_the_setting(lab):
    # The kernel gives none to a process whose root is not that of its mount namespace.
    jail = lab.folder("jail")
    lab.inside.run(f"mount --rbind / {jail}")
    position = len(lab.inside.prefix())
    lab.admin.prefix[position:position] = ["chroot", jail, "env", f"--chdir={lab.admin.folder}"]

    assert "user.max_user_namespaces" in refusal(lab)
    assert findings(lab)["containers"].startswith("problem")
    assert "user.max_user_namespaces" in findings(lab)["containers"]


@pytest.mark.parametrize("lab", EACH_WAY, indirect=True, ids="-".join)
def test_doctor_says_as_whom_jobs_run_and_that_they_lack_a_network(lab):
    found = findings(lab)

    who = "ids that no account has" if lab.machine.user == "root" else "the server's own user"
    assert found["confinement"].startswith(f"ok: jobs run as {who}")
    assert found["network"].startswith("warning: jobs have none")
    assert "install passt or slirp4netns" in found["network"]


@pytest.mark.parametrize("through", NETWORK_PROGRAMS)
def test_doctor_names_the_program_that_gives_jobs_their_network(lab, through):
    lab.connect(through)

    assert findings(lab)["network"].startswith(f"ok: jobs reach it through /usr/bin/{through}")


def test_where_the_tunnel_device_is_missing_jobs_run_without_a_network_and_doctor_tells(lab):
    lab.connect(*NETWORK_PROGRAMS)
    lab.inside.run("rm /dev/net/tun")

    result = lab.user("mei")("run", "--", "echo", "ran")

    assert (result.out, "it has no network" in result.err) == ("ran\n", True)
    assert findings(lab)["network"].startswith("warning")
    assert "/dev/net/tun" in findings(lab)["network"]
