"""What is measured of jobs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager

import queues
from processes import (
    COMMAND_LIMIT_SECONDS,
    Failure,
    context_switches,
    resident_bytes,
    run,
    switches_between,
    wait_until,
)
from results import Result
from slurm import slurm
from trials import (
    LARGE_FILE_MB,
    SMALL_FILES,
    Benchmark,
    Trial,
    milliseconds,
    write_random_file,
    write_small_files,
)

QUEUES = ("sortie", "tsp", "slurm")
JOBS_PER_BURST = 100
SWEEP_JOBS = 10_000
# By default Slurm takes no array of more than 1,001.
ARRAY_JOBS = 1000
EDITS_PER_ROUND = 3
IDLE_SECONDS = 3
# Every queue clears up after its client has left, which the next contender is not to pay for.
SETTLING_SECONDS = 0.05


def latency(trial: Trial) -> list[Result]:
    result = Result("latency", "`true` in a small folder, from submission to exit", "ms")
    with trial.warm_queues() as started:
        for name in trial.turns(range(trial.rounds)):
            time.sleep(SETTLING_SECONDS)
            with milliseconds(result, name):
                started[name].run_job("true")
    return [result]


def throughput(trial: Trial) -> list[Result]:
    jobs = trial.scaled(JOBS_PER_BURST)
    title = f"{jobs} jobs submitted one by one, until the last has ended"
    result = Result("throughput", title, "jobs/s")
    with trial.warm_queues() as started:
        for name in trial.turns(range(trial.rounds)):
            trial.flush()
            start = time.perf_counter()
            started[name].wait([started[name].submit("true") for _ in range(jobs)])
            result.add(name, jobs / (time.perf_counter() - start))
    return [result]


def sweep_rate(trial: Trial, jobs: int) -> float:
    with queues.sortie(trial.sortie_program, trial.new_folder()) as sortie:
        sortie.run_job("true")
        trial.flush()
        start = time.perf_counter()
        ids = sortie.sweep(jobs, "true")
        # Jobs start in order, so few are left after the last.
        sortie.wait(ids[-1:])
        wait_until("the sweep", lambda: not sortie.unfinished(), COMMAND_LIMIT_SECONDS, 0.01)
        seconds = time.perf_counter() - start
        sortie.wait(ids)
    return len(ids) / seconds


def array_rate(trial: Trial, jobs: int) -> float:
    with slurm(trial.new_folder()) as cluster:
        cluster.run_job("true")
        trial.flush()
        start = time.perf_counter()
        ids = [cluster.submit("true", options=[f"--array=1-{jobs}"])]
        wait_until("the array", lambda: not cluster.states(ids), COMMAND_LIMIT_SECONDS, 0.25)
        seconds = time.perf_counter() - start
        cluster.check_completed(ids, jobs)
    return jobs / seconds


def sweep(trial: Trial) -> list[Result]:
    ours, theirs = trial.scaled(SWEEP_JOBS), trial.scaled(ARRAY_JOBS)
    title = f"one sweep of {ours:,} times `true`, or a shorter Slurm array of {theirs:,}"
    result = Result("sweep", title, "jobs/s")
    project = trial.new_folder()
    write_small_files(project, 10)
    with chdir(project):
        for name in trial.turns(range(trial.rounds)):
            rate = sweep_rate(trial, ours) if name == "sortie" else array_rate(trial, theirs)
            result.add(name, rate)
    return [result]


@contextmanager
def courier(trial: Trial, name: str) -> Iterator[Callable[[str, str], None]]:
    """A function that sends the current folder, and checks that a file arrived with a line."""
    if name == "sortie":
        with trial.start(name) as queue:
            yield lambda file, line: queue.run_job("grep", "-qxF", line, file)
        return
    copy = trial.new_folder()

    def rsync(file: str, line: str) -> None:
        run(["rsync", "--archive", "--delete", "./", copy], os.environ)
        if line not in (copy / file).read_text().splitlines():
            raise Failure(f"rsync did not bring the edit of {file}")

    yield rsync


def folder(trial: Trial) -> list[Result]:
    files, megabytes = trial.scaled(SMALL_FILES), trial.scaled(LARGE_FILE_MB)
    what = f"{files:,} small files and one of {megabytes} MB"
    first = Result("folder-first", f"a whole job, or rsync alone, on {what}", "ms")
    again = Result("folder-edit", "the same after a one-line edit", "ms")
    project = trial.new_folder()
    write_small_files(project, files)
    write_random_file(project / "weights.bin", megabytes)

    edited = "package0/module0.py"
    for number in range(trial.rounds):
        with ExitStack() as stack:
            stack.enter_context(chdir(project))
            # A new server and a new copy, which have seen none of the content.
            send = {name: stack.enter_context(courier(trial, name)) for name in trial.contenders}
            for edit in range(1 + EDITS_PER_ROUND):
                line = f"# edit {number}.{edit}"
                with open(edited, "a") as file:
                    print(line, file=file)
                for name in trial.turns(range(number + edit, number + edit + 1)):
                    trial.flush()
                    with milliseconds(again if edit else first, name):
                        send[name](edited, line)
    return [first, again]


def idle(trial: Trial) -> list[Result]:
    memory = Result("idle-memory", "resident memory of the idle server, after one job", "MB")
    wakeups = Result("idle-wakeups", "context switches of all its threads", "per s")
    with trial.warm_queues() as started:
        pids = {name: queue.server_pids() for name, queue in started.items()}
        time.sleep(1)  # Asking for the pid was work too.
        for _ in range(trial.rounds):
            before = {name: context_switches(pids[name]) for name in pids}
            time.sleep(IDLE_SECONDS)
            for name in pids:
                switches = switches_between(before[name], context_switches(pids[name]))
                wakeups.add(name, switches / IDLE_SECONDS)
                memory.add(name, resident_bytes(pids[name]) / (1 << 20))
    return [memory, wakeups]


def schedule(trial: Trial) -> list[Result]:
    result = Result("schedule", "one pass over 10,000 queued jobs of 200 users", "ms")
    program = trial.sortie_program.with_name("sortie-bench-schedule")
    for line in run([program, str(trial.rounds)], os.environ).split():
        result.add("sortie", float(line))
    return [result]


JOB_BENCHMARKS = {
    "latency": Benchmark(latency, QUEUES, rounds=50),
    "throughput": Benchmark(throughput, QUEUES, rounds=5),
    "sweep": Benchmark(sweep, ("sortie", "slurm"), rounds=2, by_default=False),
    "folder": Benchmark(folder, ("sortie", "rsync"), rounds=3),
    "idle": Benchmark(idle, QUEUES, rounds=3),
    "schedule": Benchmark(schedule, ("sortie",), rounds=100),
}
