"""Any of Sortie's processes may be killed, and the job's record stays true."""

import shutil
import signal

import pytest

from attempts import INIT, HeldJob, processes_named, wait_until_cleared
from harness import PATIENCE, is_alive, kill, kill_and_wait, parent_of, read_until, wait_until
from tracing import traced


def kill_together(*pids):
    """None of them sees another die."""
    for pid in pids:
        kill(pid, signal.SIGSTOP)
    kill_and_wait(*pids)


def assert_work_is_kept(sortie, job):
    assert sortie("logs", job.id).out == "before\n"
    assert sortie.result(job.id, "workdir/early") == b"early\n"
    assert sortie.result(job.id, "output/early") == b"early\n"


def test_a_job_ends_without_the_server_and_the_next_server_goes_on_unasked(sortie, gate):
    sortie.configure("pools: {local: {cpus: 1}}")
    job = HeldJob(sortie, gate, "echo after | tee late; exit 5")
    second = sortie.submit("-c", f"echo ran >>{sortie.base}/second")

    sortie.kill_server()
    gate.open()
    wait_until(lambda: not is_alive(job.shell) and not is_alive(job.child), "the job's end")
    assert not (sortie.base / "second").exists()
    sortie("server", "start")
    wait_until((sortie.base / "second").exists, "the second job")

    first, other = sortie.json("wait", job.id, second, status=5)
    assert (first["state"], first["exit_code"], other["state"]) == ("failed", 5, "succeeded")
    assert sortie("logs", job.id).out == "before\nafter\n"
    assert sortie.result(job.id, "workdir/late") == b"after\n"
    assert (job.starts(), (sortie.base / "second").read_text()) == (1, "ran\n")


def test_an_adopted_job_keeps_its_place_and_can_be_stopped(sortie, gate):
    sortie.configure("pools: {local: {cpus: 1}}")
    job = HeldJob(sortie, gate, "")

    sortie.kill_server()

    behind = sortie.submit("--", "true")
    assert sortie.show(behind)["reason"]["code"] == "waiting_for_cpus"
    assert sortie.json("stop", job.id)[0]["state"] == "stopped"
    sortie("wait", behind)
    assert_work_is_kept(sortie, job)


def test_a_stop_is_not_forgotten_in_a_crash(sortie, gate):
    job = HeldJob(sortie, gate, "")
    kill(job.runner, signal.SIGSTOP)
    sortie("stop", job.id, "--no-wait")

    sortie.kill_server()
    kill(job.runner, signal.SIGCONT)

    assert sortie.finish(job.id)["state"] == "stopped"


def test_the_time_limit_holds_without_a_server(sortie, gate):
    job = sortie.submit("--time", "2s", "-c", gate)
    sortie.wait_for(job, "running", "timed_out")

    sortie.kill_server()

    wait_until(lambda: not processes_named(sortie, INIT), "the time limit")
    sortie("wait", job, status=124)


def test_run_shows_each_byte_once_through_several_crashes(sortie, new_gate):
    gates = [new_gate() for _ in range(3)]
    rounds = [f"seq 20000; echo round {n}; {gate}" for n, gate in enumerate(gates)]
    run = sortie.start("run", "-c", "; ".join([*rounds, "exit 6"]))

    seen = b""
    for n, gate in enumerate(gates):
        seen += read_until(run.stdout, b"round %d\n" % n)
        sortie.kill_server()
        gate.open()

    assert run.communicate(timeout=PATIENCE)[0] == b""
    assert run.returncode == 6
    numbers = b"".join(b"%d\n" % n for n in range(1, 20_001))
    assert seen == b"".join(numbers + b"round %d\n" % n for n in range(3))


def test_a_submit_whose_reply_is_lost_makes_one_job(sortie, root, gate):
    held = sortie.submit("--no-code", "-c", gate)
    sortie.wait_for(held, "running")
    server = sortie.server_pid()

    # The commit is written by then, and so the next server has the job.
    with traced(server, "/dev/null", "--inject=fsync,fdatasync:signal=KILL"):
        job = sortie.submit("--no-code", "--after", held, "--", "true")

    assert not is_alive(server)
    assert sortie("ls", "-q").out.split() == [str(job), str(held)]


def test_a_server_is_never_started_where_the_end_of_a_job_kills_it(sortie, new_gate):
    sortie.configure("pools: {local: {cpus: 2}}")
    crashed, driver_ends, other_ends = new_gate(), new_gate(), new_gate()
    tried = sortie.base / "tried"
    driver = HeldJob(sortie, crashed, f"sortie ls || true; touch {tried}; {driver_ends}")
    sortie.kill_server()
    crashed.open()
    wait_until(tried.exists, "the job's own use of Sortie")
    other = sortie.submit("-c", other_ends)
    sortie.wait_for(other, "running")

    driver_ends.open()

    sortie("wait", driver.id)
    other_ends.open()
    sortie("wait", other)


def test_an_id_is_not_used_again_after_rm_and_a_crash(sortie):
    sortie("run", "--", "true")
    sortie("run", "--", "true")
    sortie("rm", 1, 2)

    sortie.kill_server()

    assert sortie.submit("--", "true") == 3


@pytest.mark.parametrize(
    "victims", ["runner", "init", "runner init", "server runner", "server runner init"]
)
def test_a_job_whose_keepers_die_fails_with_its_work_kept(sortie, either_user, gate, victims):
    job = HeldJob(sortie, gate, "")
    pids = {"server": sortie.server_pid(), "runner": job.runner, "init": job.init}

    kill_together(*(pids[name] for name in victims.split()))

    (ended,) = sortie.json("wait", job.id, status=125)
    assert (ended["state"], ended["reason"]["code"]) == ("failed", "runner_lost")
    assert not any(map(is_alive, (job.shell, job.child)))
    assert job.starts() == 1
    assert_work_is_kept(sortie, job)
    wait_until_cleared(sortie)


def test_a_runner_that_is_told_to_end_stops_its_job_in_order(sortie, gate):
    job = HeldJob(sortie, gate, "")

    kill(job.runner, signal.SIGTERM)

    assert sortie.finish(job.id)["reason"]["code"] == "interrupted"
    assert not is_alive(job.child)
    assert_work_is_kept(sortie, job)


def test_a_retry_resumes_what_a_killed_runner_left(sortie, gate):
    script = f"echo $SORTIE_ATTEMPT >>steps; echo $PPID; [ $SORTIE_ATTEMPT = 2 ] || {gate}"
    job = sortie.submit("--retries", 1, "-c", script)

    init = int(sortie.wait_for_log(job, "\n"))
    sortie.wait_for(job, "running")
    kill(parent_of(init))

    sortie("wait", job)
    assert sortie.result(job, "workdir/steps") == b"1\n2\n"


@pytest.mark.parametrize("names_its_attempt", [True, False])
def test_the_true_status_outlasts_both_the_server_and_the_runner(sortie, gate, names_its_attempt):
    job = HeldJob(sortie, gate, "echo after; exit 5")
    sortie.kill_server()
    gate.open()
    (spool,) = sortie.home.glob("nodes/*/runs/*/reports")
    wait_until(lambda: b'"exit_code":5' in spool.read_bytes(), "the status on disk")

    kill_and_wait(job.runner)
    if not names_its_attempt:
        spool.write_bytes(spool.read_bytes().partition(spool.parent.name.encode())[2])

    sortie("wait", job.id, status=5)
    assert sortie("logs", job.id).out == "before\nafter\n"
    assert sortie.result(job.id, "workdir/early") == b"early\n"


def test_a_job_whose_files_went_with_its_runner_says_so(sortie, ordinary, gate):
    job = HeldJob(sortie, gate, "")
    kill_together(sortie.server_pid(), job.runner)

    shutil.rmtree(sortie.home / "nodes")

    sortie("wait", job.id, status=125)
    assert "results of attempt 1 were lost" in sortie("why", job.id).out
    assert sortie("logs", job.id).out == "before\n"
    sortie("run", "--", "true")
