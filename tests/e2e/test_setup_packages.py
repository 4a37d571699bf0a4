"""Debian's own dpkg installs a package in an image, for every kind of user."""

import re
import subprocess
from pathlib import Path

import pytest

from containers import program
from oci_images import Image, busybox, file, folder, layer, script, tar_of

CONTROL = "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
STRANGER = {"uid": 1000, "gid": 1000}


@pytest.fixture(scope="module")
def dpkg():
    """A layer of this machine's dpkg, with the programs and libraries that it needs."""
    programs = [program(name) for name in ("dpkg", "dpkg-deb", "dpkg-split", "tar")]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout
    libraries = set(re.findall(r"(/\S+) \(", listing))
    return layer(
        *(file(path[1:], Path(path).read_bytes(), 0o755) for path in (*programs, *libraries)),
        script("usr/bin/ldconfig", "true"),
        *map(folder, ("var/lib/dpkg/info", "var/lib/dpkg/updates", "var/log")),
        file("var/lib/dpkg/status"),
        compression=None,
    )


def package():
    """With a file of another user, and a script that hands over a folder as those of servers do."""
    prepare = script("./postinst", "set -e; mkdir /var/lib/tool; chown worker /var/lib/tool")
    content = [script("./usr/bin/tool", "echo installed"), file("./etc/tool", "", **STRANGER)]
    members = {
        "debian-binary": b"2.0\n",
        "control.tar": tar_of([file("./control", CONTROL), prepare]),
        "data.tar": tar_of(content),
    }
    return b"!<arch>\n" + b"".join(
        f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data
        for name, data in members.items()
    )


def test_a_package_that_has_files_of_other_users_is_installed(sortie, each_user, dpkg):
    each_user.image = Image(busybox(), dpkg).save(sortie.base / "layout", "dpkg")
    sortie.write("tool.deb", package())
    look = "tool; stat -c %u /etc/tool /var/lib/tool; grep ^Status /var/lib/dpkg/status"

    result = each_user.run("--setup", "/usr/bin/dpkg -i tool.deb", "-c", look)

    owner = 0 if each_user.user == "lone" else 1000
    assert result.out == f"installed\n{owner}\n{owner}\nStatus: install ok installed\n"
