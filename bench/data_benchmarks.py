"""What is measured of datasets."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import keepers
import queues
from keepers import MEGABYTE, Keeper, keeper
from processes import run
from results import Result
from trials import (
    LARGE_FILE_MB,
    SMALL_FILES,
    Benchmark,
    Trial,
    milliseconds,
    write_random_file,
    write_small_files,
)

KEEPERS = ("sortie", "restic")
VERSIONED_FILE_MB = 1024
CACHED_FILES = 100_000


def write_tiny_files(folder: Path, count: int) -> None:
    """Files of 200 bytes that all differ, a thousand to a folder, as in a set of images."""
    for number in range(count):
        if number % 1000 == 0:
            (parent := folder / f"class{number // 1000:04}").mkdir()
        (parent / f"sample-{number:09}.jpg").write_bytes(os.urandom(200))


def evict(folder: Path) -> None:
    """Out of the page cache, which might hold a small folder and not a large one."""
    for path in folder.glob("*/*"):
        file = os.open(path, os.O_RDONLY)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(file)


def add_and_get(trial: Trial, store: Keeper, source: Path) -> tuple[float, float]:
    """The milliseconds that each took."""
    copy = trial.new_folder() / "copy"
    trial.flush()
    start = time.perf_counter()
    store.add(source)
    added = time.perf_counter()
    store.get(copy)
    got = time.perf_counter()
    run(["diff", "--recursive", "--brief", source, copy], os.environ)
    return (added - start) * 1000, (got - added) * 1000


def dataset(trial: Trial) -> list[Result]:
    title = f"add and then get {SMALL_FILES:,} small files and one of {LARGE_FILE_MB} MB"
    result = Result("dataset", title, "ms")
    source = trial.new_folder()
    write_small_files(source, SMALL_FILES)
    write_random_file(source / "weights.bin", LARGE_FILE_MB)
    for name in trial.turns(range(trial.rounds)):
        with keeper(name, trial.sortie_program, trial.new_folder()) as store:
            result.add(name, sum(add_and_get(trial, store, source)))
    return [result]


def version(trial: Trial) -> list[Result]:
    title = f"growth of the store after 1% of a file of {VERSIONED_FILE_MB} MB has changed"
    result = Result("version", title, "%")
    source = trial.new_folder()
    size = VERSIONED_FILE_MB * MEGABYTE
    for name in trial.turns(range(trial.rounds)):
        write_random_file(source / "data.bin", VERSIONED_FILE_MB)
        with keeper(name, trial.sortie_program, trial.new_folder()) as store:
            store.add(source)
            before = store.stored_bytes()
            with (source / "data.bin").open("r+b") as file:
                file.seek(size // 3)
                file.write(os.urandom(size // 100))
            store.add(source)
            result.add(name, 100 * (store.stored_bytes() - before) / before)
    return [result]


def cached(trial: Trial) -> list[Result]:
    title = f"a whole job, or rsync alone, on {CACHED_FILES:,} files that are there already"
    result = Result("cached", title, "ms")
    source, folder = trial.new_folder(), trial.new_folder()
    write_tiny_files(source, CACHED_FILES)
    last = max(source.glob("*/*")).relative_to(source)
    work: dict[str, Callable[[], str]] = {
        "rsync": lambda: run(["rsync", "--archive", f"{source}/", folder / "copy"], os.environ)
    }
    with ExitStack() as stack:
        if "sortie" in trial.contenders:
            queue = stack.enter_context(queues.sortie(trial.sortie_program, folder / "home"))
            store = keepers.Sortie(folder, queue)
            store.add(source)
            work["sortie"] = lambda: store.run_job(f"test -s {last}")
        for name in trial.contenders:
            work[name]()
        trial.flush()
        for name in trial.turns(range(trial.rounds)):
            with milliseconds(result, name):
                work[name]()
    return [result]


def million(trial: Trial) -> list[Result]:
    few, many = 100_000, 1_000_000
    steps = {"files": "add and then get", "add": "add", "get": "get"}
    results: dict[str, Result] = {}

    def record(key: str, title: str, unit: str, name: str, sample: float) -> None:
        results.setdefault(key, Result(key, title, unit)).add(name, sample)

    sources = {count: trial.new_folder() for count in (few, many)}
    for count, source in sources.items():
        write_tiny_files(source, count)
    for name in trial.turns(range(trial.rounds)):
        times = {}
        for count, source in sources.items():
            with keeper(name, trial.sortie_program, trial.new_folder()) as store:
                trial.flush()
                evict(source)
                add, get = add_and_get(trial, store, source)
                times[count] = {"files": add + get, "add": add, "get": get}
                peaks = store.peak_bytes() if count == many else {}
        for key, step in steps.items():
            for count, took in times.items():
                record(f"{key}-{count}", f"{step} {count:,} tiny files", "ms", name, took[key])
            growth = times[many][key] / times[few][key]
            record(f"{key}-growth", "the second over the first", "times", name, growth)
        for program, size in peaks.items():
            title = f"peak memory of the {program} with a million files"
            record(f"files-{program}", title, "MB", name, size / MEGABYTE)
    return list(results.values())


DATA_BENCHMARKS = {
    "dataset": Benchmark(dataset, KEEPERS, rounds=5),
    "version": Benchmark(version, KEEPERS, rounds=1),
    "cached": Benchmark(cached, ("sortie", "rsync"), rounds=9),
    "million": Benchmark(million, KEEPERS, rounds=1, by_default=False),
}
