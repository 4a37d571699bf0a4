"""A limit is enforced, with and without an image, or the job says that it is not."""

import contextlib
import os
import re
import subprocess

import pytest

from containers import CGROUPS, USER_ID, own_groups
from harness import PATIENCE, wait_until

CONTROLLERS = ("memory", "cpu", "pids")
GREEDY = "dd if=/dev/zero of=/dev/null bs=96M count=1"
FORKING = "for i in $(seq 20); do sleep 600 & echo $i; done"
# With -c, the machine's bash would try for seconds to fork again.
SHELL = ("--grace=0s", "--", "busybox", "sh", "-c")


@pytest.fixture(params=["in an image", "without an image"])
def place(request):
    """Gives a machine's image, or none."""
    return lambda machine: machine.image if request.param == "in an image" else "none"


@pytest.fixture
def controllers():
    if not all(os.access(own_groups().get(name, "/none"), os.W_OK) for name in CONTROLLERS):
        pytest.skip("needs to make control groups of version 1")


def run(machine, place, *args, **options):
    return machine.sortie("run", "--image", place(machine), *args, **options)


def test_memory_is_limited_and_the_job_says_why_it_ended(sortie, controllers, machine, place):
    assert "not enforced" not in run(machine, place, "--memory=128M", *SHELL, GREEDY).err

    run(machine, place, "--memory=32M", *SHELL, GREEDY, status=137)

    reason = sortie.json("why", 2)["reason"]
    assert reason["code"] == "out_of_memory"
    assert "32 MiB" in reason["message"]


def test_the_smallest_limits_bind_the_command_and_not_the_runtime(controllers, each_runtime, place):
    result = run(
        each_runtime, place, "--memory=4M", "--processes=1", "--", "busybox", "echo", "ran"
    )

    assert result.out == "ran\n"


def test_processes_are_limited(sortie, controllers, machine, place):
    result = run(machine, place, "--processes=5", *SHELL, FORKING, status=2)

    assert result.out.split() == ["1", "2", "3", "4"]
    assert sortie.show(1)["reason"]["code"] == "process_limit"


def test_a_job_that_wants_more_cpu_than_it_has_is_held_back(sortie, controllers, machine, place):
    spin = "echo $SORTIE_ATTEMPT_ID; while :; do :; done"
    job = sortie.submit("--image", place(machine), "--cpus=0.05", *SHELL, spin)
    attempt = sortie.wait_for_log(job, "\n").strip()
    (group,) = own_groups()["cpu"].glob(f"sortie-*{attempt}")

    wait_until(lambda: re.search("nr_throttled [1-9]", (group / "cpu.stat").read_text()))

    quota, period = (int((group / f"cpu.cfs_{x}_us").read_text()) for x in ("quota", "period"))
    assert quota / period == 0.05
    sortie("stop", job)
    wait_until(lambda: not group.exists(), "the group's removal")


def test_nothing_is_capped_unasked(machine, place):
    result = run(machine, place, *SHELL, f"{GREEDY}; cat /proc/self/cgroup")

    assert "limits" not in result.out
    assert "not enforced" not in result.err


def test_a_setup_is_under_the_jobs_limits(sortie, controllers, machine):
    result = machine.run("--memory=32M", "--setup", GREEDY, "--", "true", status=125)

    assert sortie.show(1)["reason"]["code"] == "setup_failed"
    assert "32 MiB of memory" in result.err


def test_each_limit_that_cannot_be_enforced_is_named(sortie, unprivileged, place):
    limits = ("--memory=32M", "--cpus=1", "--processes=5")

    result = run(unprivileged, place, *limits, *SHELL, GREEDY)
    run(unprivileged, place, "--processes=5", "--", "true")

    (all_three,), (one,) = (sortie.show(job)["notices"] for job in (1, 2))
    assert all_three.startswith("--memory, --cpus and --processes are not enforced")
    assert all_three in result.err
    assert one.startswith("--processes is not enforced")


@contextlib.contextmanager
def delegated(machine, names):
    """Gives the user groups below those of the tests, which the machine sees as /given."""
    groups = [own_groups()[name] / machine.sortie.base.name for name in names]
    try:
        for name, group in zip(names, groups, strict=True):
            (group / "given").mkdir(parents=True)
            for path in (group / "given", *(group / "given").iterdir()):
                os.chown(path, USER_ID, USER_ID)
            machine.inside.run(f"mount --bind {group} {CGROUPS / name}")
        machine.configure(cgroup="/given")
        yield
    finally:
        machine.sortie.close()
        for group in groups:
            subprocess.run(["find", group, "-depth", "-type", "d", "-delete"], timeout=PATIENCE)


def test_a_delegated_group_enforces_limits_for_a_user(sortie, controllers, unprivileged, place):
    with delegated(unprivileged, CONTROLLERS):
        limits = ("--memory=32M", "--cpus=1", "--processes=5")

        result = run(
            unprivileged, place, *limits, *SHELL, f"cat /proc/self/cgroup; {GREEDY}", status=137
        )
        run(unprivileged, place, *limits, *SHELL, FORKING, status=2)

        assert result.out.count("/given/sortie-") == 3
        jobs = [sortie.show(job) for job in (1, 2)]
        assert [job["reason"]["code"] for job in jobs] == ["out_of_memory", "process_limit"]
        assert [job["notices"] for job in jobs] == [[], []]
        given = [own_groups()[name] / sortie.base.name / "given" for name in CONTROLLERS]
        wait_until(lambda: not [x for each in given for x in each.glob("sortie-*")], "no group")


def test_what_is_delegated_is_enforced_and_the_rest_is_named(sortie, controllers, unprivileged):
    with delegated(unprivileged, ["memory"]):
        unprivileged.run("--memory=32M", "--cpus=1", *SHELL, GREEDY, status=137)

        (notice,) = sortie.show(1)["notices"]
        assert notice.startswith("--cpus is not enforced")


def test_shm_has_its_size_and_is_the_jobs_own(sortie, each_user, place):
    name = f"/dev/shm/{sortie.base.name}"
    fill = f"dd if=/dev/zero of={name} bs=1M count=3 2>/dev/null || ! stat -c %s {name}"

    result = run(each_user, place, "--shm=2M", *SHELL, fill, status=1)

    assert result.out == f"{2 << 20}\n"
    assert sortie.show(1)["reason"]["code"] == "shm_full"
    assert not os.path.exists(name)


def test_in_an_image_shm_is_half_of_the_memory_unless_given(machine):
    blocks, size = machine.run("--memory=1G", "--", "stat", "-fc", "%b %S", "/dev/shm").out.split()

    assert int(blocks) * int(size) == 512 << 20


def test_in_an_image_shm_has_room_for_batches_though_no_size_is_given(machine):
    machine.run("-c", "dd if=/dev/zero of=/dev/shm/batch bs=1M count=96")


@pytest.fixture
def page(each_way):
    """A command that prints a page from the loopback of the machine."""
    (each_way.shared / "page").write_text("outside\n")
    serve = ["busybox", "httpd", "-f", "-p", "127.0.0.1:8000", "-h", each_way.shared]
    fetch = "busybox wget -qO- http://127.0.0.1:8000/page"
    with subprocess.Popen([*each_way.inside.prefix(), *serve]) as server:
        try:
            each_way.inside.run(f"until {fetch} >/dev/null 2>&1; do sleep 0.01; done")
            yield fetch
        finally:
            server.kill()


def test_network_off_leaves_only_a_loopback_of_the_jobs_own(each_way, page, place):
    serve = "echo inside >page; busybox httpd -p 127.0.0.1:8000"

    assert run(each_way, place, *SHELL, page).out == "outside\n"
    assert run(each_way, place, "--network=off", *SHELL, f"{page}; {serve}; {page}").out == (
        "inside\n"
    )


def test_a_setup_has_the_network_that_its_job_has_not(each_way, page):
    result = each_way.run(
        "--network=off", "--setup", f"{page} >/page", "-c", f"cat /page; ! {page}"
    )

    assert result.out == "outside\n"
