"""After a short job its runner and init stand by for the next, which must not be able to tell."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from attempts import RUNNER, STANDBY, HeldJob, processes_named, wait_until_cleared
from harness import is_alive, kill, kill_and_wait, processes_with, stat_fields, wait_until
from recording import values_of
from test_programs import PROGRAMS, install

WHO = "echo $PPID $(cut -d' ' -f4 /proc/$PPID/stat)"


def stand_by(sortie, script="true"):
    """Runs that until one pair stands by, which a busy machine may put off: init and runner."""

    def try_once():
        for runner in processes_named(sortie, STANDBY):
            kill_and_wait(runner)
        init, runner = map(int, sortie("run", "-c", f"{WHO}\n{script}").out.split()[:2])
        wait_until(lambda: not is_alive(runner) or is_known_to_stand_by(sortie, runner))
        return is_alive(runner) and (init, runner)

    return wait_until(try_once, "a job that is short enough")


def is_known_to_stand_by(sortie, runner):
    server = Path(f"/proc/{sortie.server_pid()}/task")
    return runner in processes_named(sortie, STANDBY) and all(
        map(is_asleep, [runner, *(int(thread.name) for thread in server.iterdir())])
    )


def is_asleep(pid):
    return stat_fields(pid)[:1] == ["S"]


def has_unread_command(init):
    table = subprocess.run(["ss", "-xnpH"], capture_output=True, text=True, check=True).stdout
    return any(f"pid={init},fd=3)" in row and row.split()[2] != "0" for row in table.splitlines())


def test_the_next_job_has_the_same_runner_and_nothing_else_of_the_last(sortie, either_user):
    init, runner = stand_by(sortie, "export LEFT=1; umask 0; setsid sleep 600 & echo old >&2")
    script = f"{WHO}; echo ${{LEFT-unset}} $(umask); ls /proc/$$/fd; cat /proc/$PPID/comm"

    again = sortie("run", "-c", script)
    kill_and_wait(runner, init)
    fresh = sortie("run", "-c", script)

    assert again.out.split()[:2] == [str(init), str(runner)]
    assert again.out.split()[2:] == fresh.out.split()[2:]
    assert "old" not in again.err


def test_the_list_of_processes_names_the_present_job_and_attempt(sortie, gate):
    pair = stand_by(sortie)
    job = HeldJob(sortie, gate, "")

    assert (job.init, job.runner) == pair
    words = Path(f"/proc/{job.runner}/cmdline").read_text().rstrip("\0").split("\0")
    assert words[1:] == ["job", str(job.id)]
    (run,) = sortie.home.glob("nodes/*/runs/*")
    assert set(pair) <= set(processes_with(f"SORTIE_ATTEMPT_ID={run.name}\0"))


def test_whoever_was_handed_a_jobs_output_cannot_write_into_the_next(sortie):
    def kept_output():
        init, _ = stand_by(sortie)
        return init, open(f"/proc/{init}/fd/1", "wb", buffering=0)

    def written_too_late():
        init, pipe = kept_output()
        with pipe:
            sortie("run", "--", "true")
            wait_until_cleared(sortie)
            with pytest.raises(BrokenPipeError):
                pipe.write(b"stray")
        return is_alive(init)

    wait_until(written_too_late, "two short jobs")
    assert sortie("run", "--", "echo", "own").out == "own\n"


@pytest.mark.parametrize(
    ("flags", "script"),
    [
        ([], "sleep 1.1"),
        (["--network", "off"], "true"),
        (["--mount", "/etc:etc"], "true"),
        (["-t"], "true"),
        ([], "kill $PPID; sleep 600"),
        ([], "prlimit --pid $PPID --nofile=200:200"),
        ([], "renice -n 19 -p $PPID"),
        ([], "echo 999 >/proc/$PPID/oom_score_adj"),
    ],
)
def test_a_job_that_is_long_or_changes_its_init_is_the_last_of_both(sortie, root, flags, script):
    init, runner = stand_by(sortie)

    sortie("run", *flags, "-c", script, status=None)

    wait_until(lambda: not is_alive(init) and not is_alive(runner), "their end")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_runner_that_is_ended_meanwhile_takes_its_init_along_and_fails_no_job(sortie, number):
    init, runner = stand_by(sortie)

    kill(runner, number)

    wait_until(lambda: not is_alive(init) and not Path(f"/proc/{runner}").exists(), "their end")
    assert sortie.finish(sortie.submit("--", "true"))["state"] == "succeeded"


def test_they_end_with_the_server(sortie):
    pair = stand_by(sortie)

    sortie.kill_server()

    wait_until(lambda: not any(map(is_alive, pair)), "their end")


def test_a_job_outlives_the_server_that_handed_it_over(sortie, gate):
    pair = stand_by(sortie)
    job = HeldJob(sortie, gate, "echo after")
    assert (job.init, job.runner) == pair

    sortie.kill_server()
    sortie("server", "start")
    gate.open()

    assert (sortie.finish(job.id)["state"], job.starts()) == ("succeeded", 1)
    assert sortie("logs", job.id).out.endswith("after\n")


def test_no_more_than_four_stand_by(sortie):
    sortie.configure("pools: {local: {type: local, cpus: 16}}")

    sortie("run", "--sweep", "n=" + ",".join(map(str, range(64))), "--", "true")

    wait_until(lambda: not processes_named(sortie, RUNNER), "the runners to be done")
    wait_until(lambda: len(processes_named(sortie, STANDBY)) <= 4, "the others to leave")


def test_a_job_is_not_shown_the_cpu_time_of_those_before(sortie, gate):
    def init_has_counted_enough():
        init = sortie("run", "-c", "echo $PPID; timeout 0.1 sh -c 'while :; do :; done'; true").out
        wait_until(lambda: not processes_named(sortie, RUNNER), "the runner to be done")
        return sum(map(int, stat_fields(int(init))[13:15])) >= 20

    wait_until(init_has_counted_enough, "a fifth of a second in short jobs")
    job = sortie.submit("-c", str(gate))

    first, *_ = wait_until(lambda: values_of(sortie, job, "--usage"), "a sample")

    assert first["cpus"] < 0.1


def test_results_are_saved_though_the_runner_dies_before_it_hears_of_the_start(sortie, gate):
    init, runner = stand_by(sortie)
    written = sortie.base / "written"
    wait_until(lambda: is_asleep(init) and not has_unread_command(init))
    kill(init, signal.SIGSTOP)
    job = sortie.submit("-c", f"echo kept >$SORTIE_OUTPUT_DIR/file; touch {written}; {gate}")
    wait_until(lambda: has_unread_command(init), "the command")
    kill(runner, signal.SIGSTOP)
    kill(init, signal.SIGCONT)
    wait_until(written.exists)

    kill(runner)

    assert sortie.finish(job)["state"] == "failed"
    assert sortie.result(job, "output/file") == b"kept\n"


def test_a_replaced_program_retires_those_that_stand_by(sortie):
    install(sortie, *PROGRAMS)
    pair = stand_by(sortie)

    install(sortie, RUNNER)

    assert sortie("run", "--launcher", "torchrun", "--", "echo", "ran").out.endswith("ran\n")
    wait_until(lambda: not any(map(is_alive, pair)), "their end")


def hand_to_stopped_runner(sortie, *arguments):
    """Returns the job, and the runner that has it and waits for SIGCONT."""
    _, runner = stand_by(sortie)
    kill(runner, signal.SIGSTOP)
    wait_until(lambda: stat_fields(runner)[0] == "T")
    job = sortie.submit(*arguments)
    named = f'"pid":{runner},'.encode()
    wait_until(lambda: any(named in it.read_bytes() for it in run_files(sortie, "label")))
    return job, runner


def run_files(sortie, name):
    return list(sortie.home.glob(f"nodes/*/runs/*/{name}"))


def test_a_launcher_starts_though_its_runners_file_was_replaced(sortie):
    install(sortie, *PROGRAMS)
    job, runner = hand_to_stopped_runner(sortie, "--launcher", "torchrun", "--", "echo", "ran")

    install(sortie, RUNNER)
    kill(runner, signal.SIGCONT)

    assert sortie.finish(job)["state"] == "succeeded"
    assert sortie("logs", job).out.endswith("ran\n")


@pytest.mark.parametrize("victims", ["", "server", "server and runner"])
def test_files_are_laid_out_before_the_claim_is_recorded_but_nothing_runs(sortie, victims):
    sortie.write("code")
    starts = sortie.base / "starts"
    job, runner = hand_to_stopped_runner(sortie, "-c", f"echo once >>{starts}")

    with contextlib.closing(sqlite3.connect(sortie.home / "state.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        kill(runner, signal.SIGCONT)
        wait_until(lambda: list(sortie.home.glob(f"nodes/*/jobs/{job}/work/code")), "its files")
        threads = [int(each) for each in os.listdir(f"/proc/{runner}/task")]
        wait_until(lambda: all(map(is_asleep, threads)), "the runner to wait")
        assert not any(b"started_at" in it.read_bytes() for it in run_files(sortie, "reports"))
        assert not starts.exists()
        if "server" in victims:
            sortie.kill_server()
        if "runner" in victims:
            kill(runner, signal.SIGTERM)
            wait_until(lambda: not is_alive(runner), "its end")

    assert sortie.finish(job)["state"] == "succeeded"
    assert starts.read_text() == "once\n"


def test_what_a_power_cut_brings_back_of_the_last_job_is_not_taken_for_the_next(sortie, gate):
    first = sortie.base / "first"
    job = sortie.submit("-c", f"until [ -e {first} ]; do sleep 0.01; done")
    sortie.wait_for(job, "running")
    sortie.kill_server()
    first.touch()
    (reports,) = run_files(sortie, "reports")
    wait_until(lambda: b'"exit_code":0' in reports.read_bytes(), "the status on disk")
    success = reports.read_bytes()
    sortie.finish(job)
    wait_until_cleared(sortie)
    held = HeldJob(sortie, gate, "")

    run_files(sortie, "reports")[0].write_bytes(success)
    kill_and_wait(held.runner)

    assert sortie.finish(held.id)["state"] == "failed"


def test_a_label_that_names_another_attempt_costs_no_job_its_files(sortie, gate):
    held = HeldJob(sortie, gate, "cat early")
    (label,) = run_files(sortie, "label")
    sortie.kill_server()
    orphan = label.parent.with_name("0123456789abcdef")
    orphan.mkdir()
    (orphan / "label").write_bytes(label.read_bytes())

    sortie("server", "start")
    wait_until(lambda: not orphan.exists(), "the orphan's removal")
    gate.open()

    assert sortie.finish(held.id)["state"] == "succeeded"


def test_the_next_job_gets_the_last_ones_run_folder_with_nothing_in_it(sortie, gate):
    stand_by(sortie, "echo from the last")
    wait_until_cleared(sortie)
    wiped = {folder.stat().st_ino: folder for folder in sortie.home.glob("nodes/*/wiped/*")}
    files = [file for folder in wiped.values() for file in folder.iterdir()]
    assert {file.name for file in files} == {"label", "reports"}
    assert not any(file.read_bytes().strip(b"\0") for file in files)

    job = HeldJob(sortie, gate, "")

    assert run_files(sortie, "label")[0].parent.stat().st_ino in wiped
    assert sortie("logs", job.id).out == "before\n"


def test_a_runner_keeps_no_descriptor_of_its_jobs(sortie):
    def descriptors_after(jobs):
        pair = stand_by(sortie)
        before = [len(os.listdir(f"/proc/{each}/fd")) for each in pair]
        for _ in range(jobs):
            sortie("run", "-c", "echo out; echo result >file")
            wait_until(lambda: not is_alive(pair[1]) or is_known_to_stand_by(sortie, pair[1]))
        return is_alive(pair[1]) and (before, [len(os.listdir(f"/proc/{it}/fd")) for it in pair])

    before, after = wait_until(lambda: descriptors_after(3), "three short jobs")

    assert after == before


@pytest.mark.parametrize("damage", ["echo damaged >$zip", "rm $zip; mkdir $zip", "chmod 0 $zip"])
def test_a_job_that_damages_the_python_package_does_so_for_no_later_one(sortie, ordinary, damage):
    sortie("run", "-c", "zip=${PYTHONPATH##*:}; " + damage)

    sortie("run", "--", sys.executable, "-S", "-c", "import sortie")
