"""What is measured of jobs in images."""

import ctypes
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path

import queues
from images import FILES_PER_LAYER, LARGE_LAYERS, MB_PER_LAYER, Image, busybox_image
from processes import Failure, run
from results import Result
from trials import Benchmark, Trial, milliseconds, write_small_files

RUNTIMES = ("crun", "podman")
CLONE_NEWNS = 0x20000
# Sortie and podman tidy up after their command has returned, which the next one must not pay for.
PAUSE_SECONDS = 0.1

# Takes in an image, and returns what runs `true` in it.
Loader = Callable[[Image], Callable[[], object]]


@contextmanager
def private_mounts() -> Iterator[None]:
    """Moves this process to where crun works, and where no mount of podman's can stay behind."""
    libc, folder = ctypes.CDLL(None, use_errno=True), os.getcwd()
    with open("/proc/self/ns/mnt") as original:
        if libc.unshare(CLONE_NEWNS) != 0:
            raise Failure(f"cannot make a mount namespace: {os.strerror(ctypes.get_errno())}")
        try:
            run(["mount", "--make-rprivate", "/"], os.environ)
            # crun refuses a machine that has controllers in both versions of control groups.
            if os.path.ismount("/sys/fs/cgroup/unified"):
                run(["umount", "/sys/fs/cgroup/unified"], os.environ)
            yield
        finally:
            libc.setns(original.fileno(), CLONE_NEWNS)
            os.chdir(folder)


def in_sortie(queue: queues.Sortie, image: Image) -> Callable[[], object]:
    name = f"oci:{image.layout}"
    queue.command("image", "pull", name)
    return partial(queue.command, "run", "--image", name, "--", "true")


def in_crun(state: Path, image: Image) -> Callable[[], object]:
    """crun's own template, with the namespaces of a job and its working folder."""
    bundle = image.layout.with_suffix(".bundle")
    bundle.mkdir()
    run(["crun", "spec", "--bundle", bundle], os.environ)
    config = json.loads((bundle / "config.json").read_text())
    config["root"] = {"path": str(image.root)}
    config["process"] |= {"args": ["true"], "terminal": False, "cwd": "/work"}
    config["linux"]["namespaces"] = [{"type": kind} for kind in ("pid", "mount", "ipc")]
    del config["hostname"], config["linux"]["resources"]
    config["mounts"] = [each for each in config["mounts"] if each["type"] != "cgroup"]
    binds = {"/work": os.getcwd()} | {file: file for file in ("/etc/hosts", "/etc/resolv.conf")}
    for target, source in binds.items():
        config["mounts"].append({"destination": target, "source": source, "options": ["rbind"]})
    (bundle / "config.json").write_text(json.dumps(config))
    crun = ["crun", "--cgroup-manager=disabled", f"--root={state}/crun"]
    return partial(run, [*crun, "run", "--no-new-keyring", f"--bundle={bundle}", "job"], os.environ)


def in_podman(state: Path, image: Image) -> Callable[[], object]:
    podman = ["podman", f"--root={image.layout.parent}/podman", "--storage-driver=overlay"]
    podman += [f"--runroot={state}/storage", f"--tmpdir={state}/podman", "--events-backend=none"]
    podman += ["--runtime=crun", "--cgroup-manager=cgroupfs"]
    # It names the image after the path, and refuses most paths as names.
    with chdir(image.layout.parent):
        pulled = run([*podman, "pull", "--quiet", f"oci:{image.layout.name}"], os.environ).strip()
    flags = ["--rm", "--pull=never", "--network=host", "--cgroups=disabled"]
    # It would raise these, which even root may not do everywhere.
    flags += ["--ulimit=nofile=1024", "--ulimit=nproc=1024"]
    flags += [f"--volume={os.getcwd()}:/work", "--workdir=/work"]
    return partial(run, [*podman, "run", *flags, pulled, "true"], os.environ)


@contextmanager
def loaders(trial: Trial) -> Iterator[dict[str, Loader]]:
    found: dict[str, Loader] = {}
    with ExitStack() as stack:
        # First, so that the server sees the machine as it is.
        if "sortie" in trial.contenders:
            queue = stack.enter_context(queues.sortie(trial.sortie_program, trial.new_folder()))
            found["sortie"] = partial(in_sortie, queue)
        if set(RUNTIMES) & set(trial.contenders):
            # In memory, where they keep it by default.
            state = stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir="/run"))
            stack.enter_context(private_mounts())
            found["crun"] = partial(in_crun, Path(state))
            found["podman"] = partial(in_podman, Path(state))
        yield {name: found[name] for name in trial.contenders}


def comparisons(small: Result, large: Result) -> list[Result]:
    """Between samples of the same round."""
    growth = Result("image-growth", "the large image's time over the small one's", "times")
    for name, samples in small.samples.items():
        for little, much in zip(samples, large.samples[name], strict=True):
            growth.add(name, much / little)
    if not {"sortie", "crun"} <= small.samples.keys():
        return [growth]
    overhead = Result("image-overhead", "Sortie's time less crun's, in the small image", "ms")
    for ours, bare in zip(small.samples["sortie"], small.samples["crun"], strict=True):
        overhead.add("sortie", ours - bare)
    return [growth, overhead]


def image(trial: Trial) -> list[Result]:
    bulk = f"{LARGE_LAYERS * FILES_PER_LAYER:,} files and {LARGE_LAYERS * MB_PER_LAYER:,} MB"
    small = Result("image-small", "`true` in a cached image of busybox, until its exit", "ms")
    large = Result("image-large", f"the same with {bulk} in {LARGE_LAYERS} more layers", "ms")
    cases = [
        (small, busybox_image(trial.scratch / "small", 0)),
        (large, busybox_image(trial.scratch / "large", LARGE_LAYERS)),
    ]
    project = trial.new_folder()
    write_small_files(project, 10)
    with chdir(project), loaders(trial) as load:
        ready = [(result, {name: load[name](each) for name in load}) for result, each in cases]
        for _, commands in ready:
            for command in commands.values():
                command()
        trial.flush()
        for number in range(trial.rounds):
            for result, commands in reversed(ready) if number % 2 else ready:
                for name in trial.turns(range(number, number + 1)):
                    time.sleep(PAUSE_SECONDS)
                    with milliseconds(result, name):
                        commands[name]()
    return [small, large, *comparisons(small, large)]


IMAGE_BENCHMARKS = {"image": Benchmark(image, ("sortie", *RUNTIMES), rounds=48)}
