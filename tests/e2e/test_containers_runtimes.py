"""Images run with what the machine has; where they cannot, the job says what is missing."""

from attempts import wait_until_cleared
from containers import program
from harness import is_alive, wait_until
from oci_images import busybox_image, file, folder, whiteout


def stand_in(sortie, name, text):
    """A program that the next server finds before the machine's own."""
    path = sortie.write(f"../tools/{name}", f"#!/bin/sh\n{text}\n", 0o755)
    sortie.env["PATH"] = f"{path.parent}:{sortie.env['PATH']}"
    return path


def note_uses(machine):
    """Returns the file to which each runtime adds its name when it is started."""
    uses = machine.shared / "uses"
    for name in ("crun", "runc"):
        stand_in(machine.sortie, name, f'echo {name} >>{uses}; exec {program(name)} "$@"')
    return uses


def test_the_pool_chooses_the_runtime(each_runtime):
    uses = note_uses(each_runtime)

    each_runtime.run("--", "true")

    assert uses.read_text().split() == [each_runtime.runtime]


def test_runc_takes_over_from_a_broken_crun_and_the_log_shows_nothing_of_it(sortie, each_user):
    uses = note_uses(each_user)
    stand_in(sortie, "crun", f"echo crun >>{uses}; echo noise; echo broken >&2; exit 1")

    each_user.run("--", "echo", "once")

    logs = sortie("logs", 1)
    assert (logs.out, logs.err, sortie.show(1)["attempts"]) == ("once\n", "", 1)
    assert uses.read_text().split() == ["crun", "runc"]


def test_a_command_that_fails_is_not_run_again_by_the_next_runtime(machine):
    uses = note_uses(machine)

    machine.run("--", "false", status=1)

    assert uses.read_text().split() == ["crun"]


def test_where_every_runtime_fails_the_job_quotes_each(sortie, machine):
    stand_in(sortie, "crun", "echo first complaint >&2; exit 1")
    stand_in(sortie, "runc", "echo second complaint >&2; exit 0")

    result = machine.run("--", "true", status=125)

    assert sortie.show(1)["reason"]["code"] == "container_failed"
    for part in ("crun: first complaint", "runc: second complaint", "sortie doctor"):
        assert part in result.err
    wait_until_cleared(sortie)


def test_a_runtimes_refusal_is_quoted_without_the_trimmings_of_its_log(sortie, each_runtime):
    each_runtime.run(f"--mount={each_runtime.shared}:/etc/passwd", "--", "true", status=125)

    message = sortie.show(1)["reason"]["message"]
    assert "etc/passwd" in message
    assert "level=" not in message


def test_without_a_runtime_a_job_is_refused_before_it_waits(sortie, machine):
    nothing = sortie.write("../nothing")
    for name in ("crun", "runc"):
        machine.inside.run(f"mount --bind {nothing} {program(name)}")

    result = machine.run("--", "true", status=125)

    assert "crun or runc" in result.err
    assert "install" in result.err
    assert sortie.json("ls", "--all") == []
    assert sortie("run", "--", "echo", "plain").out == "plain\n"


def test_a_runtime_that_the_pool_names_is_not_replaced_by_another(sortie, machine):
    machine.configure(runtime=sortie.base / "youki")

    assert f"{sortie.base}/youki" in machine.run("--", "true", status=125).err


def test_a_job_whose_runtime_hangs_can_be_stopped(sortie, machine):
    pid = machine.shared / "pid"
    stand_in(sortie, "crun", f"trap '' TERM; setsid sleep 600 & echo $$ $! >{pid}; wait")
    job = machine.submit("--", "echo", "ran")
    pids = wait_until(lambda: pid.exists() and pid.read_text().split())

    assert sortie.json("stop", job)[0]["state"] == "stopped"

    wait_until_cleared(sortie)
    assert not any(map(is_alive, pids))
    assert sortie("logs", job).out == ""


def test_without_user_namespaces_the_job_names_the_setting(sortie, unprivileged):
    # The kernel gives none to a process whose root is not that of its mount namespace.
    jail = sortie.base / "jail"
    jail.mkdir()
    unprivileged.inside.run(f"mount --rbind / {jail}")
    position = sortie.prefix.index("setpriv")
    sortie.prefix[position:position] = ["chroot", jail, "env", f"--chdir={sortie.folder}"]

    result = unprivileged.run("--", "true", status=125)

    assert "no user namespace" in result.err
    assert "user.max_user_namespaces" in result.err
    assert sortie("run", "--", "echo", "plain").out == "plain\n"


def put_home_on_an_overlay(machine):
    """No overlay can have its upper folder there, as on NFS or inside another container."""
    sortie = machine.sortie
    lower, upper, work = (sortie.base / name for name in ("lower", "upper", "work"))
    sortie.home.rename(upper)
    for path in (lower, work, sortie.home):
        path.mkdir()
    options = f"lowerdir={lower},upperdir={upper},workdir={work}"
    machine.inside.run(f"mount -t overlay overlay -o {options} {sortie.home}")


def test_without_an_overlay_the_image_is_copied_and_the_job_says_so(sortie, each_user):
    entries = [folder("opt"), file("opt/file", "old\n"), whiteout("usr/bin/vi")]
    each_user.image = busybox_image(sortie, *entries)
    put_home_on_an_overlay(each_user)
    work = "cat /opt/file; echo new >/opt/file; [ ! -e /bin/vi ]"

    results = [each_user.run("-c", work) for _ in range(2)]

    for result in results:
        assert result.out == "old\n"
        assert result.err.count("the whole image is copied") == 1


def test_without_an_overlay_setup_and_commit_still_work(sortie, each_user):
    put_home_on_an_overlay(each_user)
    setup = ("--setup", "echo set >/set; rm /bin/vi")
    each_user.run(*setup, "--keep-root", "-c", "echo job >/job; rm /bin/ed")

    sortie("image", "commit", 1, "mine")

    look = "cat /set /job && [ ! -e /bin/vi ] && [ ! -e /bin/ed ]"
    assert sortie("run", "--image=mine", "-c", look).out == "set\njob\n"
