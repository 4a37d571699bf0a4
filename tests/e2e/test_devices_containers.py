"""In a container a job has only its own device nodes: as CDI says, or else those that are known."""

import json
import os
import stat

import pytest

from containers import machine_fixture
from oci_images import busybox_image
from smi_tools import CUDA, VENDORS, Driver

machine = machine_fixture("machine", [("root", None)])
each_way = machine_fixture(
    "each_way", [(user, runtime) for user in ("root", "lone") for runtime in ("crun", "runc")]
)
NODES = "cd /dev; ls -d nvidia* gcu* davinci* iluvatar* cambricon* kfd dri/* 2>/dev/null || :"


def make_nodes(machine, *names):
    """Puts nodes that work like /dev/null into a /dev of the machine's own."""
    own = machine.sortie.base / "dev"
    own.mkdir()
    machine.inside.run(f"""
        mount -t tmpfs -o mode=755 dev {own}; cd /dev
        cp -a null zero full random urandom tty ptmx fd stdin stdout stderr {own}
        mkdir {own}/pts {own}/shm {own}/dri
        mount --bind pts {own}/pts; mount --move {own} /dev""")
    for name in names:
        node = machine.inside.path(f"/dev/{name}")
        os.mknod(node, stat.S_IFCHR, os.stat("/dev/null").st_rdev)
        node.chmod(0o666)


def discover(machine, vendor, **options):
    """Two cards, of which the first is busy."""
    driver = Driver(machine.sortie, vendor, **options)
    driver.change(0, used=30000)
    settings = {"cpus": 4, "cdi": [str(machine.sortie.base / "cdi")]}
    settings |= {"runtime": machine.runtime} if machine.runtime else {}
    machine.sortie.configure(json.dumps({"pools": {"local": settings}}))
    return driver


def write_cdi(machine, names=("0", "1"), file="nvidia.json", **shared):
    def own(index):
        node = {"path": f"/dev/nvidia{index}", "hostPath": "/dev/null"}
        return {"deviceNodes": [node], "env": [f"CARD_{index}=yes"]}

    cards = [{"name": name, "containerEdits": own(i)} for i, name in enumerate(names)]
    spec = {"cdiVersion": "0.6.0", "kind": "nvidia.com/gpu", "devices": cards}
    path = machine.sortie.base / "cdi" / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(spec | {"containerEdits": shared}, indent="\t"))


@pytest.mark.parametrize(
    ("vendor", "other", "own"),
    [
        ("nvidia", "nvidia0", ["nvidia1", "nvidiactl", "nvidia-uvm"]),
        ("iluvatar", "iluvatar0", ["iluvatar1"]),
        ("enflame", "gcu0", ["gcu1", "gcuctl"]),
        ("ascend", "davinci0", ["davinci1", "davinci_manager"]),
        ("amd", "dri/renderD128", ["dri/renderD129", "kfd"]),
        ("cambricon", "cambricon_dev0", ["cambricon_dev1", "cambricon_ipcm1", "cambricon_ctl"]),
    ],
)
def test_without_cdi_a_job_has_its_own_and_the_shared_nodes(machine, vendor, other, own):
    make_nodes(machine, other, *own)
    discover(machine, vendor)

    result = machine.run("--gpus=1", "-c", f"echo ${VENDORS[vendor].variable}; {NODES}")

    seen, *nodes = result.out.split()
    assert (seen, set(nodes)) == ("0", set(own))


def test_a_node_can_be_opened_and_a_job_that_asked_for_none_has_none(sortie, each_way):
    make_nodes(each_way, "nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm")
    discover(each_way, "nvidia")
    each_way.image = busybox_image(sortie, env={"NVIDIA_VISIBLE_DEVICES": "all"})
    use = "test -c /dev/nvidia1 && echo >/dev/nvidia1 && echo $SORTIE_DEVICE"

    assert each_way.run("--gpus=1", "-c", use).out == "cuda\n"
    assert each_way.run("-c", f"echo $NVIDIA_VISIBLE_DEVICES; {NODES}").out == "void\n"


def test_without_cdi_the_drivers_libraries_and_tool_are_there(sortie, machine):
    make_nodes(machine, "nvidia1", "nvidia-uvm")
    driver = discover(machine, "nvidia", through="library and tool")
    (driver.folder / "libcuda.so.535.104.05").write_text("the driver's")
    (driver.folder / "libcuda.so.1").symlink_to("libcuda.so.535.104.05")
    line = "command -v nvidia-smi >/dev/null && cat ${LD_LIBRARY_PATH##*:}/libcuda.so.1"

    assert machine.run("--gpus=1", "-c", line).out == "the driver's"


def test_a_setup_has_no_devices_since_jobs_without_any_share_its_result(machine):
    make_nodes(machine, "gcu1")
    discover(machine, "enflame")

    result = machine.run("--gpus=1", "--setup", f"({NODES}) >/seen", "-c", f"cat /seen; {NODES}")

    assert result.out == "gcu1\n"


def test_a_declared_card_brings_the_nodes_that_are_declared(machine):
    make_nodes(machine, "gcu-a3", "gcu-a4", "gcu-all")
    card = {"vendor": "other", "model": "X", "index": 3, "count": 2}
    machine.configure(devices=[card | {"nodes": ["/dev/gcu-a{}", "/dev/gcu-all"]}])

    assert machine.run("--gpus=1", "-c", NODES).out.split() == ["gcu-a3", "gcu-all"]


def test_a_card_without_a_node_is_said_to_be_lacking(machine):
    make_nodes(machine)
    discover(machine, "enflame")

    assert "there is no /dev/gcu1" in machine.run("--gpus=1", "--", "true").err


def test_cdi_gives_nodes_variables_and_mounts_and_its_hooks_run(sortie, each_way):
    discover(each_way, "nvidia")
    library = sortie.base / "libcuda.so"
    library.write_text("library\n")
    sortie.give(library)
    # As the toolkit's hooks do, it finds the root through the state on its input.
    hook = """bundle=$(sed -n 's/.*"bundle": *"\\([^"]*\\)".*/\\1/p')
        root=$(sed -n 's/.*"root": *{"path": *"\\([^"]*\\)".*/\\1/p' "$bundle/config.json")
        echo "$1 $WORD" >>"$root/hooked" """
    write_cdi(
        each_way,
        env=["SHARED=yes"],
        deviceNodes=[{"path": "/dev/nvidiactl", "hostPath": "/dev/zero"}],
        mounts=[{"hostPath": str(library), "containerPath": "/lib/libcuda.so", "options": ["ro"]}],
        hooks=[
            {
                "hookName": "createContainer",
                "path": "/bin/sh",
                "args": ["sh", "-c", hook, "hook", "argument"],
                "env": ["WORD=variable", "PATH=/usr/bin:/bin"],
            }
        ],
    )
    line = f"""echo ${CUDA} $SHARED ${{CARD_0-no}} $CARD_1; cat /lib/libcuda.so /hooked
        (echo >/lib/libcuda.so) 2>/dev/null || echo read-only; echo >/dev/nvidia1; {NODES}"""

    assert each_way.run("--gpus=1", "-c", line).out.splitlines() == [
        *("0 yes no yes", "library", "argument variable", "read-only", "nvidia1", "nvidiactl")
    ]
    assert each_way.run("-c", f"echo ${{SHARED-none}}; ls /hooked; {NODES}").out == "none\n"


def test_a_card_is_found_in_cdi_by_its_uuid_before_its_number(machine):
    driver = discover(machine, "nvidia")
    write_cdi(machine, names=("0", "1", driver.cards[1].uuid))

    assert machine.run("--gpus=1", "-c", NODES).out == "nvidia2\n"


def test_a_cdi_file_may_be_yaml_as_the_toolkits_write_it(sortie, machine):
    discover(machine, "enflame")
    (sortie.base / "cdi").mkdir()
    (sortie.base / "cdi/enflame.yaml").write_text("""---
cdiVersion: 0.5.0
containerEdits:
  env:
  - ENFLAME_VISIBLE_DEVICES=void
devices:
- containerEdits:
    deviceNodes:
    - hostPath: /dev/null
      path: /dev/gcu1
  name: "1"
kind: enflame.com/gcu
""")

    assert machine.run("--gpus=1", "-c", NODES).out == "gcu1\n"


@pytest.mark.parametrize("flaw", ["stale", "broken"])
def test_a_bad_cdi_file_is_passed_over_with_a_notice(sortie, machine, flaw):
    make_nodes(machine, "nvidia1", "nvidiactl", "nvidia-uvm")
    discover(machine, "nvidia")
    write_cdi(machine, mounts=[{"hostPath": "/no/libcuda.so.470", "containerPath": "/lib/a"}])
    if flaw == "broken":
        (sortie.base / "cdi/nvidia.json").write_text('{"kind": "nvidia.com/gpu", "devices": [')

    result = machine.run("--gpus=1", "-c", NODES)

    assert set(result.out.split()) == {"nvidia1", "nvidiactl", "nvidia-uvm"}
    assert ("/no/libcuda.so.470" if flaw == "stale" else "nvidia.json") in result.err


def test_a_hook_that_fails_is_named_and_the_command_does_not_run(sortie, machine):
    discover(machine, "nvidia")
    write_cdi(machine, hooks=[{"hookName": "createContainer", "path": "/bin/false"}])

    result = machine.run("--gpus=1", "--", "echo", "ran", status=125)

    assert result.out == ""
    assert "hook" in sortie.show(1)["reason"]["message"]


def test_what_came_with_the_devices_is_not_part_of_a_committed_image(sortie, machine):
    discover(machine, "nvidia")
    mount = {"hostPath": "/etc/passwd", "containerPath": "/usr/bin/nvidia-smi"}
    write_cdi(machine, env=["SHARED=yes"], mounts=[mount])
    machine.run("--gpus=1", "--", "touch", "/own")

    sortie("image", "commit", 1, "saved")

    line = "echo ${SHARED-none}; ls /own /usr/bin/nvidia-smi; true"
    assert sortie("run", "--image=saved", "-c", line).out == "none\n/own\n"
