"""`image build` names the result of a setup, and `image commit` saves a job's root."""

import pytest

from attempts import RUNNER, processes_named, wait_until_cleared
from harness import kill_and_wait
from oci_images import busybox_image, file, folder

STAMP = "cat /proc/sys/kernel/random/uuid >/stamp"
LARGE = "dd if=/dev/zero of=/large bs=1M count=33"


def output_in(sortie, image, line):
    return sortie("run", "--image", image, "-c", line).out


def made_here(sortie):
    names = (name for image in sortie.json("image", "ls") for name in image["names"])
    return sorted(name for name in names if not name.startswith("oci:"))


def test_build_names_the_result_of_a_setup_and_shares_its_cache(sortie, each_user):
    sortie.write("wanted.txt", "listed\n")
    recipe = ("--image", each_user.image, "--setup", f"cp wanted.txt /; {STAMP}")

    built = sortie("image", "build", "mine:v1", *recipe)

    assert built.out.startswith("mine:v1@sha256:")
    by_setup = sortie("run", *recipe, "--", "cat", "/wanted.txt", "/stamp").out
    assert by_setup.startswith("listed\n")
    assert output_in(sortie, "mine:v1", "cat /wanted.txt /stamp") == by_setup
    assert output_in(sortie, built.out.strip(), "cat /wanted.txt /stamp") == by_setup
    assert sortie("image", "build", "mine:v1", *recipe).out == built.out
    assert sortie("image", "build", "mine:v1", *recipe, "--redo-setup").out != built.out


def test_build_takes_a_job_file_and_does_not_run_its_command(sortie, machine):
    text = f"image: {machine.image}\nsetup: touch /set\nrun: touch /ran; exit 1\ngpus: 8\n"
    sortie.write("job.yaml", text)

    sortie("image", "build", "mine", "job.yaml")

    assert output_in(sortie, "mine", "find /set /ran || true") == "/set\n"


def test_only_set_env_becomes_a_variable_of_the_new_image(sortie, machine):
    image = busybox_image(sortie, env={"KEPT": "base", "REPLACED": "base"})
    flags = ("--image", image, "--setup", "true", "-e", "TOKEN=secret")
    sortie("image", "build", "built", *flags, "--set-env", "REPLACED=a=b c")
    sortie("run", "--image=built", "-e", "TOKEN=secret", "--", "true")

    sortie("image", "commit", 2, "committed", "--set-env=NEW=1", "--set-env=EMPTY=")

    look = "echo $KEPT/$REPLACED/$NEW/${EMPTY-unset}/$TOKEN"
    assert output_in(sortie, "built", look) == "base/a=b c//unset/\n"
    assert output_in(sortie, "committed", look) == "base/a=b c/1//\n"


def test_a_failed_build_leaves_the_name_as_it_was(sortie, machine):
    build = ("image", "build", "mine", "--image", machine.image, "--setup")
    sortie(*build, "echo good >/state")

    result = sortie(*build, "echo bad >/state; echo no such package; false", status=None)

    assert (result.returncode != 0, result.out) == (True, "")
    assert "no such package" in result.err
    assert output_in(sortie, "mine", "cat /state") == "good\n"


def test_a_build_that_cannot_succeed_runs_no_job(sortie, machine):
    for words in (
        ("mine", "--setup", "true"),
        ("Not A Name", "--image", machine.image, "--setup", "true"),
        ("mine", "--image", machine.image, "--setup", "true", "--set-env", "NO_VALUE"),
        ("mine", "--image", machine.image, "--setup", "true", "--set-env", "=value"),
    ):
        assert sortie("image", "build", *words, status=None).returncode in (1, 2), words
        assert sortie.json("ls", "--all") == [], words


def test_commit_saves_what_an_ended_job_and_its_setup_changed(sortie, each_way):
    each_way.image = busybox_image(sortie, folder("opt"), file("opt/old"))
    work = "rm -r /opt /bin/vi /dropped; mkdir /opt; echo job >/opt/new; exit 1"
    each_way.run("--setup", "echo setup | tee /set >/dropped", "-c", work, status=1)
    wait_until_cleared(sortie)

    sortie("image", "commit", 1, "mine")

    look = "cat /set /opt/*; ls /bin/vi /dropped /opt/old || true"
    assert output_in(sortie, "mine", look) == "setup\njob\n"


def test_the_jobs_folders_and_mounts_are_no_part_of_the_image(sortie, both_ends):
    sortie.write("code")
    places = ". $SORTIE_OUTPUT_DIR $SORTIE_CACHE_DIR /dev/shm /mnt/deep/data /tmp"
    mount = f"--mount={both_ends.shared}:/mnt/deep/data:rw"
    both_ends.run(mount, "-c", f"for place in {places}; do touch $place/mark; done")
    sortie("image", "commit", 1, "mine")

    look = ("--no-code", "-c", "find / -xdev -name mark -o -name code -o -path '/mnt*'")

    assert sortie("run", "--image=mine", *look).out == "/tmp/mark\n"


def test_a_running_job_is_committed_as_it_is_then_and_goes_on(sortie, each_user):
    job = each_user.hold("echo early >/state", "echo late >/state")

    sortie("image", "commit", job, "mine:early")

    each_user.release()
    sortie("wait", job)
    sortie("image", "commit", job, "mine:late")
    assert output_in(sortie, "mine:early", "cat /state") == "early\n"
    assert output_in(sortie, "mine:late", "cat /state") == "late\n"


def test_a_job_that_keeps_writing_can_be_committed(sortie, machine):
    churn = "while :; do mkdir /d; seq 9000 >/d/f; echo >>/log; rm -r /d; done & echo set >/state"
    job = machine.hold(churn)

    for _ in range(2):
        sortie("image", "commit", job, "mine")

    sortie("stop", job)
    assert output_in(sortie, "mine", "cat /state") == "set\n"


def test_a_large_root_is_kept_only_on_request(sortie, machine):
    machine.run("-c", LARGE)

    refusal = sortie("image", "commit", 1, "mine", status=1).err

    assert "32 MiB" in refusal
    assert (made_here(sortie), sortie.show(1)["notices"]) == ([], [])
    sortie(*refusal.partition("with: sortie ")[2].split())
    sortie("image", "commit", 2, "mine")
    assert output_in(sortie, "mine", "stat -c %s /large") == f"{33 << 20}\n"


def test_a_large_root_is_committed_while_its_job_runs(sortie, machine):
    job = machine.hold(LARGE, "echo late >/late")

    sortie("image", "commit", job, "mine")

    assert output_in(sortie, "mine", "stat -c %s /large") == f"{33 << 20}\n"
    machine.release()
    sortie("wait", job)
    assert "--keep-root" in sortie("image", "commit", job, "stale", status=1).err


def test_a_pipe_does_not_keep_a_root_from_being_saved(sortie, each_user):
    each_user.run("-c", "mkfifo /tmp/pipe; echo kept >/file")

    sortie("image", "commit", 1, "mine")

    assert output_in(sortie, "mine", "cat /file") == "kept\n"


def test_commits_stack_and_outlast_their_jobs_and_their_base(sortie, each_user):
    image = each_user.image
    for step in (1, 2, 3):
        sortie("run", "--image", image, "-c", f"echo {step} >>/steps")
        sortie("image", "commit", step, image := "mine")
    wait_until_cleared(sortie)

    sortie("rm", 1, 2, 3, "-y")
    sortie("image", "rm", each_user.image, "-y")
    sortie("server", "gc")

    assert output_in(sortie, "mine", "cat /steps") == "1\n2\n3\n"
    assert made_here(sortie) == ["mine:latest"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--image=none"], "has no image"),
        (["--setup", "false"], "setup of job 1 has not succeeded"),
    ],
)
def test_a_job_without_a_root_is_refused(sortie, machine, flags, complaint):
    sortie.finish(sortie.submit("--image", machine.image, *flags, "--", "true"))

    assert complaint in sortie("image", "commit", 1, "mine", status=1).err
    assert made_here(sortie) == []


def test_a_job_that_waits_or_was_lost_is_refused(sortie, machine):
    held = machine.hold("touch /file")
    waiting = machine.submit("--after", held, "--", "true")

    assert "not running yet" in sortie("image", "commit", waiting, "mine", status=1).err

    kill_and_wait(*processes_named(sortie, RUNNER))
    sortie.finish(held)
    assert "was lost" in sortie("image", "commit", held, "mine", status=1).err
    assert "no job 9" in sortie("image", "commit", 9, "mine", status=1).err
