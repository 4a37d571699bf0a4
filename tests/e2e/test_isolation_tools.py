"""Confinement leaves a job what it works with: package managers, and its own devices."""

import pytest

import lab as labs
import test_setup_packages as packages
from lab import EACH_WAY, lab_fixture
from oci_images import Image, busybox
from smi_tools import Driver
from test_devices_containers import NODES, make_nodes

lab = lab_fixture("lab", EACH_WAY)
where = labs.with_and_without_image
dpkg = packages.dpkg


@pytest.mark.parametrize("when", ["setup", "command"])
def test_a_package_that_has_files_of_other_users_is_installed(lab, dpkg, when):
    image = Image(busybox(), dpkg).save(lab.layout, "dpkg")
    mei = lab.user("mei")
    mei.write("tool.deb", packages.package())
    install, look = "/usr/bin/dpkg -i tool.deb >&2", "tool; stat -c %u /etc/tool /var/lib/tool"
    flags = ["--setup", install, "-c", look] if when == "setup" else ["-c", f"{install}\n{look}"]

    result = mei("run", "--image", image, *flags)

    owner = 0 if lab.machine.user == "lone" else 1000
    assert result.out == f"installed\n{owner}\n{owner}\n"


def test_a_job_has_the_nodes_of_its_own_devices_alone(lab, where):
    make_nodes(lab.machine, "nvidia0", "nvidia1", "nvidiactl")
    Driver(lab.admin, "nvidia").change(0, used=30000)
    lab.configure(pool={"devices": None, "cdi": [lab.base / "cdi"]})
    mei = lab.user("mei")

    result = mei("run", *where, "--gpus=1", "-c", f"echo >>/dev/nvidia1 && {NODES}")

    assert result.out.split() == ["nvidia1", "nvidiactl"]
    assert mei("run", *where, "-c", NODES).out == ""


def test_a_failed_setup_is_not_retried_since_nobody_pays_for_it(lab):
    mei = lab.user("mei")

    job = mei.submit("--image", lab.machine.image, "--retries=3", "--setup=false", "-c", "true")

    ended = mei.finish(job)
    assert (ended["reason"]["code"], ended["attempts"]) == ("setup_failed", 1)
