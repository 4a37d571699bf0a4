"""A team's server on a machine of its own: with its own users and mounts, and no route out."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from containers import RUNTIMES, USER_ID, USERS, machine_for, program
from gates import Gate
from harness import Sortie, processes_with, wait_until
from namespaces import Namespaces

ADDRESS = "127.0.0.1:7420"
FIRST_ID = 1_900_000_000
NETWORK_PROGRAMS = ("pasta", "slirp4netns")
HERE, NEIGHBOUR = "192.0.2.1", "192.0.2.2"


class Lab:
    """`admin` owns the server. Jobs may mount `shared`, and have no network until connect()."""

    def __init__(self, machine, stack):
        self.machine, self.inside, self._stack = machine, machine.inside, stack
        self.admin, self.base = machine.sortie, machine.sortie.base
        self.shared = machine.shared
        self.shared.chmod(0o777)
        self.layout = self.base / "layout"
        self._gates = self.folder("gates")
        self._accounts = {"passwd": ["root:x:0:0::/root:/bin/sh"], "group": ["root:x:0:"]}
        self._present = [name for name in NETWORK_PROGRAMS if Path("/usr/bin", name).exists()]
        for name in self._present:
            self.hide(name)
        self.configure()
        stack.callback(self._stop_jobs)

    @property
    def host_id(self):
        """Who the job of an account without a Unix user is on the machine."""
        return FIRST_ID if self.machine.user == "root" else USER_ID

    def configure(self, pool=(), allow=(), system=(), settings=(), **isolation):
        """For the next server."""
        runtime = {"runtime": self.machine.runtime} if self.machine.runtime else {}
        isolation["allow"] = [f"{self.shared}:rw", self.layout, *allow]
        isolation["system"] = [self._gates, *system]
        local = {"cpus": 4, "memory": "4G", "devices": []} | runtime | dict(pool)
        local = {key: value for key, value in local.items() if value is not None}
        text = {"mode": "team", "listen": ADDRESS, "pools": {"local": local}}
        text |= {"isolation": isolation} | dict(settings)
        self.admin.configure(json.dumps(text, default=str))

    def user(self, name, *flags):
        """Adds an account, and returns its command line, which reaches the server by HTTP."""
        token = self.admin("admin", "user", "add", name, *flags).out.strip()
        user = Sortie(self.folder(f"people/{name}"))
        user.prefix = self.inside.prefix(user.folder)
        user.env |= {"SORTIE_SERVER": f"http://{ADDRESS}", "SORTIE_TOKEN": token}
        return user

    def folder(self, path, mode=0o755, **files):
        made = self.base / path
        made.mkdir(parents=True)
        made.chmod(mode)
        for name, text in files.items():
            (made / name).write_text(text)
        return made

    def unix_user(self, name, number, groups=()):
        """Makes one inside this machine alone, and returns its home."""
        home = self.folder(f"homes/{name}", 0o700, notes=f"of {name}\n")
        self.inside.run(f"chown -R {number}:{number} {home}")
        first = len(self._accounts["passwd"]) == 1
        self._accounts["passwd"].append(f"{name}:x:{number}:{number}::{home}:/bin/sh")
        self._accounts["group"] += [f"group{n}:x:{n}:{name}" for n in (number, *groups)]
        for file, lines in self._accounts.items():
            (self.base / f"etc-{file}").write_text("\n".join(lines) + "\n")
            if first:
                self.inside.run(f"mount --bind {self.base}/etc-{file} /etc/{file}")
        return home

    def gate(self):
        """For jobs without an image."""
        gate = Gate(self._gates / str(len(list(self._gates.iterdir()))))
        self._stack.callback(gate.open)
        return gate

    def hide(self, name):
        """As if the program were not installed."""
        (self.base / "nothing").touch()
        self.inside.run(f"mount --bind {self.base}/nothing {program(name)}")

    def connect(self, *names):
        """Installs those programs, and returns the one other machine, which is the gateway."""
        for name in names:
            self.inside.run(f"umount {program(name)}")
        other = self._stack.enter_context(contextlib.closing(Namespaces("net")))
        self.inside.run(f"ip link add eth0 type veth peer name eth0 netns {other.pid}")
        for side, address in ((other, NEIGHBOUR), (self.inside, HERE)):
            side.run(f"ip address add {address}/24 dev eth0; ip link set eth0 up")
        (self.base / "resolv.conf").write_text(f"nameserver {NEIGHBOUR}\n")
        self.inside.run(
            f"ip route add default via {NEIGHBOUR}\n"
            f"mount --bind {self.base}/resolv.conf /etc/resolv.conf\n"
            "mount -t tmpfs -o mode=755 tmpfs /dev/net; mknod -m 666 /dev/net/tun c 10 200"
        )
        return other

    def serve(self, side, *command):
        """Runs a program on that machine until the test ends."""
        process = subprocess.Popen([*side.prefix(), *map(str, command)], stdout=subprocess.PIPE)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def _stop_jobs(self):
        def active():
            jobs = json.loads(self.admin("ls", "--everyone", "--json", status=None).out or "[]")
            return [job["id"] for job in jobs if job["exit_status"] is None]

        if ids := active():
            self.admin("stop", *ids, status=None)
            wait_until(lambda: not active(), "the jobs to stop")


def lab_fixture(name, cases):
    @pytest.fixture(name=name, params=cases, ids=lambda case: "-".join(filter(None, case)))
    def fixture(request, sortie, public_programs):
        with contextlib.ExitStack() as stack:
            machine = stack.enter_context(machine_for(sortie, public_programs, *request.param))
            yield Lab(machine, stack)

    return fixture


ROOT, ORDINARY = [("root", None)], [("lone", None)]
BOTH_ENDS = [("root", "crun"), ("lone", "runc")]
EACH_RUNTIME = [("root", runtime) for runtime in RUNTIMES]
EACH_WAY = [(user, runtime) for user in USERS for runtime in RUNTIMES]


@pytest.fixture(name="where", params=["bare", "image"])
def with_and_without_image(request, lab):
    """The flags of `run` that say so."""
    return ("--image", lab.machine.image) if request.param == "image" else ()


def hold(user, lab, script, *flags):
    """Returns a job that has run the script and then sleeps, and its process on the machine."""
    mark = f"{lab.base.name}-{user.base.name}"
    line = f"{script}\nMARK={mark} sh -c 'echo held; exec sleep 600'"
    job = user.submit("--grace=0s", *flags, "-c", line)
    user.wait_for_log(job, "held\n")
    return job, wait_until(lambda: processes_with(f"MARK={mark}\0"), "its process")[0]
