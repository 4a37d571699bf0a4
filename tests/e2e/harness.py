"""Drives the real programs as a user would, each test with a home of its own."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SORTIE_BIN_DIR", ROOT / "build/bin")).resolve()
# Only a failing test waits this long.
PATIENCE = 90
SANITIZED = BIN.parent.name in ("sanitize", "threads")
SANITIZED_RUNNER = SANITIZED and BIN.name != "mixed"
NOBODY = 65534


def wait_until(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(0.1, pause * 1.5)
    return value


def settle(*paths):
    """Waits until their last change is old enough for a cache to trust their times."""
    wait_until(lambda: all(time.time() > path.stat().st_ctime + 0.05 for path in paths))


def stat_fields(pid):
    """Those after the name, from the state on. None are left of a process that was reaped."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def is_alive(pid):
    fields = stat_fields(pid)
    # It shows as a zombie while other threads still hold its locks and ports.
    return bool(fields) and (fields[0] not in "ZX" or int(fields[17]) > 1)


def processes_with(text):
    """The processes whose environment holds the text."""
    found = []
    for entry in Path("/proc").iterdir():
        with contextlib.suppress(OSError):
            if entry.name.isdigit() and os.fsencode(text) in (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def kill(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def kill_and_wait(*pids):
    for pid in pids:
        kill(pid)
    wait_until(lambda: not any(map(is_alive, pids)), f"the death of {pids}")


def parent_of(pid):
    return int(stat_fields(pid)[1])


def read_until(stream, wanted):
    """Reads a pipe or terminal until the wanted bytes have come, and returns all that came."""
    deadline = time.monotonic() + PATIENCE
    seen = b""
    while wanted not in seen:
        ready = select.select([stream], [], [], max(0, deadline - time.monotonic()))[0]
        piece = os.read(stream.fileno(), 1 << 16) if ready else b""
        assert piece, f"{wanted!r} did not come, after {seen[-500:]!r}"
        seen += piece
    return seen


def remove_tree(folder):
    """Also what is read-only, as cached inputs are."""
    if os.geteuid() != 0:
        subprocess.run(["chmod", "-R", "u+rwX", folder], stderr=subprocess.DEVNULL, check=False)
    shutil.rmtree(folder, ignore_errors=True)


def as_user(user):
    """A prefix for command lines."""
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


class Sortie:
    """One user: a SORTIE_HOME, a HOME and a project folder, all under `base`."""

    def __init__(self, base):
        self.base = base
        self.home = base / "state"
        self.folder = base / "project"
        # Goes before every command line, to run it as another user or in namespaces.
        self.prefix = []
        # Who gets the files that the test writes, if not the user that runs it.
        self.owner = None
        self.env = {
            "PATH": f"{BIN}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(base / "user"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.env |= {k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS")}
        self._started = []
        self.folder.mkdir()
        (base / "user").mkdir()

    def write(self, path, content="", mode=None):
        """Writes a file in the project folder."""
        file = self.folder / os.fsdecode(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode(content))
        if mode is not None:
            file.chmod(mode)
        return self.give(file)

    def give(self, path):
        """Hands a path under `base` to the owner, with the folders that lead to it."""
        for each in (path, *path.parents):
            if self.owner is not None and each.is_relative_to(self.base):
                os.chown(each, self.owner, self.owner)
        return path

    def configure(self, text):
        """Writes server.yaml, which the next server reads."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.home / "server.yaml").write_text(text)
        self.give(self.home / "server.yaml")

    def start(self, *args, cwd=None, env=None, **options):
        """Starts `sortie ARGS`, with pipes of bytes unless the options say otherwise."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        words = [a if isinstance(a, bytes) else str(a) for a in (*self.prefix, "sortie", *args)]
        process = subprocess.Popen(
            words,
            cwd=cwd or self.folder,
            env=self.env | {"SORTIE_HOME": str(self.home)} | (env or {}),
            **(pipes | options),
        )
        self._started.append(process)
        return process

    def __call__(self, *args, status=0, typed=(), **options):
        """Runs `sortie ARGS`, types those lines, and checks its status, unless that is None.

        The result has bytes in stdout and stderr, and the same as text in out and err.
        """
        lines = "".join(f"{line}\n" for line in typed).encode()
        process = self.start(*args, **({"stdin": subprocess.PIPE} if lines else {}) | options)
        stdout, stderr = process.communicate(lines, timeout=PATIENCE)
        self._started.remove(process)
        result = subprocess.CompletedProcess(args, process.returncode, stdout, stderr)
        result.out, result.err = os.fsdecode(stdout or b""), os.fsdecode(stderr or b"")
        assert status in (None, result.returncode), f"{args}: {result.returncode}\n{result.err}"
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def submit(self, *args, **options):
        """`sortie run -d ARGS`; returns the job's id."""
        return int(self("run", "-d", *args, **options).out)

    def show(self, job):
        return self.json("show", job)

    def wait_for(self, job, *states):
        """Returns the job once it is in one of the states."""
        return wait_until(
            lambda: (shown := self.show(job))["state"] in states and shown, f"{job} in {states}"
        )

    def finish(self, job):
        """Returns the job once it has ended."""
        return self.json("wait", job, status=None)[0]

    def server_pid(self):
        return self.json("server", "start")["pid"]

    def kill_server(self):
        kill_and_wait(self.server_pid())

    def wait_for_log(self, job, text):
        """Returns the job's standard output once that holds the text."""
        return wait_until(lambda: text in (out := self("logs", job).out) and out, repr(text))

    def result(self, job, path):
        """Fetches the job's results, and returns the bytes of one, such as workdir/model.pt."""
        folder = self.base / f"results-{job}"
        if not folder.exists():
            self("get", job, "-o", folder)
        return (folder / path).read_bytes()

    def close(self):
        """Ends all that the test started: those processes alone name its folder."""
        for process in self._started:
            process.kill()
            process.communicate()
        # In order first, so that runners remove their control groups, and leaks are reported.
        if processes_with(f"{self.home}"):
            active = self("ls", "--json", status=None)
            ids = [j["id"] for j in json.loads(active.out or "[]") if j["exit_status"] is None]
            if ids:
                self("stop", *ids, status=None)
            deadline = time.monotonic() + 2
            while list(self.home.glob("nodes/*/runs/*")) and time.monotonic() < deadline:
                time.sleep(0.005)
            self("server", "stop", status=None)
        deadline = time.monotonic() + 2
        while left := processes_with(f"{self.base}/"):
            if time.monotonic() > deadline:
                for pid in left:
                    kill(pid)
            time.sleep(0.005)
