"""A team's queue: fair share, backfill, the reasons for waiting, and default sizes."""

import pytest

from lab import ORDINARY, ROOT, lab_fixture
from smi_tools import wait_for_reason

lab = lab_fixture("lab", ORDINARY)

GIB = 1 << 30
CARDS = {"devices": [{"vendor": "nvidia", "model": "T4", "count": 4}]}
# Each is the whole pool, and a part of it.
each_resource = pytest.mark.parametrize(
    ("whole", "part"),
    [("--cpus=4", "--cpus=1"), ("--gpus=4", "--gpus=1"), ("--memory=4G", "--memory=1G")],
    ids=["cpus", "devices", "memory"],
)


def running(user, gate, *flags):
    job = user.submit(*flags, "-c", gate)
    user.wait_for(job, "running")
    return job


def order_of(lab, jobs):
    """In which they started."""
    return [x["id"] for x in sorted(lab.admin.json("wait", *jobs), key=lambda x: x["started_at"])]


def use_the_pool(user):
    user("run", "--cpus=4", "--", "sleep", "0.3")


def test_whoever_has_used_less_goes_first_also_after_a_restart(lab):
    mei, li = lab.user("mei"), lab.user("li")
    use_the_pool(mei)
    lab.admin("admin", "drain")
    first, second = (user.submit("--cpus=4", "--", "true") for user in (mei, li))

    lab.admin.kill_server()
    lab.admin("admin", "undrain")

    assert order_of(lab, [first, second]) == [second, first]


def test_old_use_counts_for_less_than_new(lab):
    lab.configure(settings={"fair_share": {"half_life": "1s"}})
    mei, li = lab.user("mei"), lab.user("li")
    mei("run", "--cpus=4", "--", "sleep", "1")
    lab.admin("run", "--", "sleep", "2.5")
    li("run", "--cpus=4", "--", "sleep", "0.5")
    lab.admin("admin", "drain")
    first, second = (user.submit("--cpus=4", "--", "true") for user in (li, mei))

    lab.admin("admin", "undrain")

    assert order_of(lab, [first, second]) == [second, first]


def test_many_jobs_of_one_user_do_not_keep_another_out(lab):
    mei, li, gate = lab.user("mei"), lab.user("li"), lab.gate()
    lab.admin("admin", "drain")
    many = [mei.submit("--cpus=2", "-c", gate) for _ in range(3)]
    late = li.submit("--cpus=2", "-c", gate)

    lab.admin("admin", "undrain")

    li.wait_for(late, "running")
    mei.wait_for(many[0], "running")
    assert [mei.show(job)["state"] for job in many[1:]] == ["queued"] * 2


def test_priority_goes_before_the_fair_share(lab):
    mei, li = lab.user("mei"), lab.user("li")
    use_the_pool(mei)
    lab.admin("admin", "drain")
    low = li.submit("--cpus=4", "--priority=-1", "--", "true")
    usual = mei.submit("--cpus=4", "--", "true")

    lab.admin("admin", "undrain")

    assert order_of(lab, [low, usual]) == [usual, low]


@each_resource
def test_only_a_job_that_ends_in_time_passes_a_large_one(lab, whole, part):
    lab.configure(pool=CARDS)
    mei, li, gate = lab.user("mei"), lab.user("li"), lab.gate()
    running(mei, gate, part, "--time=30m")
    large = li.submit(whole, "--", "true")
    long = [mei.submit(part, *limit, "--", "true") for limit in ([], ["--time=31m"])]

    assert mei("run", part, "--time=10m", "--", "echo", "passed").out == "passed\n"

    assert "the jobs in its way end by" in li("why", large).out
    for job in long:
        wait_for_reason(mei, job, f"job {large} goes first")
    gate.open()
    assert order_of(lab, [*long, large])[0] == large


@each_resource
def test_short_jobs_that_overlap_do_not_starve_a_large_one(lab, whole, part):
    lab.configure(pool=CARDS)
    mei, li, gates = lab.user("mei"), lab.user("li"), [lab.gate(), lab.gate()]
    unlimited = running(mei, gates[0], part)
    large = li.submit(whole, "--", "true")
    running(mei, gates[1], part, "--time=10m")
    gates[0].open()
    mei("wait", unlimited)

    following = mei.submit(part, "--time=10m", "--", "true")

    wait_for_reason(mei, following, f"job {large} goes first")
    gates[1].open()
    assert order_of(lab, [following, large]) == [large, following]


def test_a_job_that_passed_cannot_be_given_more_time_by_its_user(lab):
    mei, gate = lab.user("mei"), lab.gate()
    first = running(mei, gate, "--time=30m")
    lab.user("li").submit("--cpus=4", "--", "true")
    passed = running(mei, gate, "--time=10m")

    assert "promise to end in time" in mei("update", passed, "--time=2h", status=1).err
    mei("update", passed, "--time=5m")
    assert [mei.show(job)["time"] for job in (first, passed)] == [1800, 300]


def test_why_gives_the_place_and_what_is_lacking(lab):
    lab.configure(pool=CARDS)
    mei, li, gate = lab.user("mei"), lab.user("li"), lab.gate()
    running(mei, gate, "--cpus=3", "--gpus=3")
    behind = mei.submit("--cpus=2", "--", "true")
    assert "the pool has 1 CPU free; it is next in the queue" in mei("why", behind).out

    ahead = li.submit("--gpus=2", "--", "true")

    words = li("why", ahead).out
    assert "1 of the 4 that suit it is free" in words
    assert "it is next in the queue" in words
    assert "it is number 2 in the queue" in mei("why", behind).out


def test_a_job_that_waits_for_its_quota_says_so_and_holds_up_nobody(lab):
    mei, li = lab.user("mei"), lab.user("li")
    lab.admin("admin", "quota", "mei", "--jobs=1")
    running(mei, lab.gate())

    job = mei.submit("--cpus=4", "--", "true")

    assert wait_for_reason(mei, job, "quota of running jobs")["code"] == "waiting_for_quota"
    assert li("run", "--", "echo", "passed").out == "passed\n"


def test_cpus_and_memory_default_to_the_share_of_the_devices(lab):
    lab.configure(pool=CARDS | {"cpus": 16, "memory": "64G"})
    mei = lab.user("mei")
    lab.admin("admin", "drain")

    def size(*flags):
        job = mei.show(mei.submit(*flags, "--", "true"))
        return job["cpus"], job["memory"] / GIB

    assert [size(f"--gpus={n}") for n in (0.5, 1, 4)] == [(2, 8), (4, 16), (16, 64)]
    assert [size("--gpus=1", flag) for flag in ("--cpus=1", "--memory=1G")] == [(1, 16), (4, 1)]
    assert [size(), size("--cpus=8")] == [(1, 4), (8, 32)]


def test_jobs_of_the_default_size_fill_every_device(lab):
    lab.configure(pool={"devices": [{"vendor": "nvidia", "model": "T4", "count": 3}]})
    mei, gate = lab.user("mei"), lab.gate()

    jobs = [running(mei, gate, "--gpus=1") for _ in range(3)]

    assert [device["jobs"] for device in lab.admin.json("devices")] == [[job] for job in jobs]


@pytest.mark.parametrize("lab", ROOT, indirect=True, ids=["root"])
def test_the_default_memory_is_enforced(lab):
    lab.configure(pool={"memory": "256M"})
    mei = lab.user("mei")

    mei("run", "--", "python3", "-c", "b'x' * (200 << 20)", status=137)

    assert "memory" in mei("why", 1).out
