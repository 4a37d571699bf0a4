"""However a job in an image ends, it leaves no process, mount, control group or folder."""

import signal
from pathlib import Path

import pytest

from attempts import RUNNER, processes_named
from containers import groups_of
from harness import is_alive, kill, kill_and_wait, wait_until

LIMITS = ("--memory=256M", "--cpus=1", "--processes=100")
WORK = """echo early >early; mkdir -m 700 private /private; touch private/file /private/file
    chown -R 1000 private /private; (trap '' TERM HUP; setsid sleep 600 &)"""


def hold(machine, after=""):
    job = machine.hold(WORK, after, *LIMITS)
    assert groups_of(machine.attempt) or "not enforced" in machine.sortie.show(job)["notices"][0]
    return job


def only_child(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    (child,) = (word for each in lists for word in each.read_text().split())
    return int(child)


def chain_of(machine):
    """The held job's runner, its runtime, and the first process of its container."""
    (runner,) = processes_named(machine.sortie, RUNNER)
    runtime = only_child(runner)
    init = only_child(runtime)
    return {"runner": runner, "runtime": runtime, "init": init}


def assert_work_is_kept(sortie, job):
    assert sortie("logs", job).out.startswith("held ")
    assert sortie.result(job, "workdir/early") == b"early\n"
    assert sortie.result(job, "workdir/private/file") == b""


def test_nothing_outlives_a_job_that_ends_by_itself(sortie, both_ends):
    job = hold(both_ends)

    both_ends.release()

    sortie("wait", job)
    both_ends.assert_nothing_is_left()


def test_a_job_goes_on_without_the_server(sortie, each_user):
    job = hold(each_user, "echo late | tee /late; exit 5")
    init = chain_of(each_user)["init"]

    sortie.kill_server()
    each_user.release()
    wait_until(lambda: not is_alive(init), "the job's end")

    sortie("wait", job, status=5)
    assert_work_is_kept(sortie, job)
    each_user.assert_nothing_is_left()
    sortie("image", "commit", job, "mine")
    assert sortie("run", "--image=mine", "--", "cat", "/late").out == "late\n"


def test_the_next_server_can_stop_it(sortie, both_ends):
    job = hold(both_ends)

    sortie.kill_server()

    assert sortie.json("stop", job)[0]["state"] == "stopped"
    both_ends.assert_nothing_is_left()


def test_a_killed_runner_leaves_only_the_results(sortie, each_way):
    job = hold(each_way)

    kill_and_wait(chain_of(each_way)["runner"])

    assert sortie.finish(job)["state"] == "failed"
    assert_work_is_kept(sortie, job)
    each_way.assert_nothing_is_left()


def test_a_killed_first_process_fails_the_job(sortie, both_ends):
    job = hold(both_ends)

    kill_and_wait(chain_of(both_ends)["init"])

    assert sortie.finish(job)["state"] == "failed"
    assert_work_is_kept(sortie, job)
    both_ends.assert_nothing_is_left()


def test_a_job_whose_runtime_was_killed_ends_and_runs_no_second_time(sortie, both_ends):
    job = hold(both_ends)

    kill_and_wait(chain_of(both_ends)["runtime"])
    both_ends.release()

    sortie.finish(job)
    assert sortie("logs", job).out.count("held") == 1
    assert_work_is_kept(sortie, job)
    both_ends.assert_nothing_is_left()


@pytest.mark.parametrize("killed", [("runner", "runtime"), ("runner", "runtime", "init")])
def test_the_next_server_clears_up_after_all_were_killed_at_once(sortie, each_user, killed):
    job = hold(each_user)
    chain = chain_of(each_user)
    victims = [sortie.server_pid(), *(chain[name] for name in killed)]

    for pid in (*victims, chain["init"]):
        kill(pid, signal.SIGSTOP)
    kill_and_wait(*victims)

    assert sortie.finish(job)["state"] == "failed"
    assert_work_is_kept(sortie, job)
    each_user.assert_nothing_is_left()


def test_a_job_removed_at_once_after_its_stop_leaves_nothing(sortie, each_user):
    job = hold(each_user)
    sortie("stop", job, "--no-wait")
    sortie.finish(job)

    sortie("rm", job, "-y")

    each_user.assert_nothing_is_left()
