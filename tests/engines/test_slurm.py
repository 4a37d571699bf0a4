"""What a job asks of Slurm, as whom it runs there, and what `pools` and `doctor` say."""

import json

import pytest

from engine import POOL, submitter
from harness import SANITIZED_RUNNER
from oci_images import busybox_image, file
from slurm_bed import ACCOUNT, Ordinary, Wrappers, slurm_job

pytestmark = pytest.mark.engines("slurm")


@pytest.fixture
def ordinary(engine):
    with submitter(engine, Ordinary) as user:
        yield user


def findings(user, status=0):
    """As "HEALTH SUBJECT: MESSAGE; HINT", a line each."""
    found = user.json("doctor", status=status)["findings"]
    return "\n".join("{health} {subject}: {message}; {hint}".format(**each) for each in found)


def test_an_ordinary_user_runs_on_two_nodes_with_the_environment_of_their_shell(ordinary, engine):
    ordinary.env |= {"VIRTUAL_ENV": "/opt/mine", "SLURM_JOB_ID": "99999", "SBATCH_ARRAY_INX": "0-3"}

    ordinary.run("--nodes=2", "-c", "echo $(id -u) $(hostname) $VIRTUAL_ENV; env >variables")

    logs = ordinary("logs", 1, "--node=all").out.splitlines()
    assert sorted(logs) == [f"[{n}] {ACCOUNT} n{n + 1} /opt/mine" for n in (0, 1)]
    variables = ordinary.result(1, "workdir/variables").decode()
    assert "99999" not in variables
    assert "SORTIE_BOOT" not in variables
    assert "fingerprint" not in variables
    engine.assert_nothing_is_left()


def test_sizes_settings_and_options_reach_slurm_and_a_jobs_options_win(user, engine):
    options = ["--comment=of the pool", "--nice=5"]
    user.set_pool(partition="urgent", account="lab", options=options)
    sizes = ["--nodes=2", "--cpus=3", "--memory=1500M", "--gpus=fake:1", "--time=2h"]

    with engine.full():
        job = user.submit(*sizes, "--pool-option=partition=main", "--", "true")
        number = slurm_job(user, job)
        shown = engine.login.run(f"scontrol -o show job {number}")

    wanted = "Partition=main Account=lab Nice=5 NumNodes=2 CPUs/Task=3 MinMemoryNode=1500M"
    for fact in (*wanted.split(), "TimeLimit=02:00:00", "gpu:fake:1", "Comment=of the pool"):
        assert fact in shown


def test_two_jobs_on_a_node_get_different_gpus_and_one_without_gets_none(user, gate):
    line = f"echo [$CUDA_VISIBLE_DEVICES] $SORTIE_DEVICE; {gate}"
    here = "--pool-option=nodelist=n1"

    jobs = [user.submit(here, f"--gpus={count}", "-c", line) for count in (1, 1, 0)]

    seen = [user.wait_for_log(job, "\n") for job in jobs]
    assert (sorted(seen[:2]), seen[2]) == (["[0] cuda\n", "[1] cuda\n"], "[] cpu\n")


def test_another_vendors_devices_have_a_gres_of_their_own(user, engine):
    user.set_pool(gres="npu", vendor="ascend", qos="high")

    assert user.run("--gpus=1", "-c", "echo $SORTIE_DEVICE").out == "npu\n"

    assert "npu:1" in engine.fact(slurm_job(user, 1), "tres-per-node")


def test_scratch_names_the_folder_on_the_nodes(user):
    user.env["SCRATCH"] = "/tmp/big"
    user.set_pool(scratch="${SCRATCH}/of-$SLURM_JOB_USER")

    assert user.run("--", "pwd").out.startswith("/tmp/big/of-root/sortie-")


def test_a_scratch_that_one_node_cannot_make_is_named_and_not_tried_again(user, engine):
    user.set_pool(scratch="/tmp/own")
    engine.nodes["n2"].run("touch /tmp/own")

    for job, where in enumerate(("--pool-option=nodelist=n2", "--nodes=2"), 1):
        assert "scratch" in user.run(where, "--", "true", status=125).err
        assert user.show(job)["attempts"] == 1

    engine.nodes["n2"].run("rm /tmp/own")


def test_a_login_nodes_limits_niceness_and_temporary_folder_stay_behind(user):
    user("server", "start")
    user.env["TMPDIR"] = str(user.base)
    user.prefix += ["prlimit", "--cpu=600:", "nice"]

    assert user.run("-c", "ulimit -t; nice; mktemp -d >/dev/null || exit").out == "unlimited\n0\n"


def test_a_folder_that_the_node_cannot_see_is_named_as_that(user):
    assert "can see" in user.run("--here", "--", "true", status=125).err


def test_a_pool_may_not_have_the_options_that_sortie_needs(user):
    user.set_pool(options=["--job-name=mine"])

    assert "Sortie itself decides" in user("server", "start", status=1).err


def test_what_slurm_would_refuse_is_refused_with_its_words_also_in_a_dry_run(user, engine):
    cases = {
        "--gpus=3": "Slurm refuses",
        "--gpus=a100:1": "it has fake",
        "--gpus=0.5": "whole devices",
        "--pool-option=partition=none": "partition",
        "--pool-option=colour=red": "colour",
        "--pool-option=array=1-5": "Sortie itself decides",
    }

    assert "2, each" in user.run("--dry-run", "--nodes=2", "--gpus=2", "--", "true").out
    for flag, words in cases.items():
        for how in (["--dry-run"], []):
            refused = user.run(*how, flag, "--", "true", status=None)
            assert (refused.returncode > 0, words in refused.err) == (True, True), refused.err

    engine.assert_nothing_is_left()


@pytest.mark.skipif(SANITIZED_RUNNER, reason="a launcher in an image needs a static runner")
def test_an_image_runs_on_two_nodes_for_an_ordinary_user(ordinary, engine):
    image = busybox_image(ordinary, file("etc/motd", "in the image\n"))

    ordinary.run("--nodes=2", "--launcher=torchrun", "--image", image, "--", "cat", "/etc/motd")

    assert ordinary("logs", 1, "--node=1").out == "in the image\n"
    engine.assert_nothing_is_left()


def test_a_node_that_can_run_no_image_says_what_it_lacks(ordinary, engine):
    image = busybox_image(ordinary)

    with engine.without_runtimes("n1"):
        refused = ordinary.run(
            "--pool-option=nodelist=n1", "--image", image, "--", "true", status=125
        )

    assert "crun" in refused.err
    assert ordinary.show(1)["attempts"] == 1


def test_pools_shows_the_cluster_and_what_is_free(user, engine, gate):
    user.set_pool(partition="main")
    user.wait_for(user.submit("--gpus=1", "--cpus=2", "-c", gate), "running")

    (pool,) = (each for each in user.json("pools") if each["name"] == POOL)

    assert (pool["type"], pool["gpus"], pool["free_gpus"]) == ("slurm", 4, 3)
    assert (pool["capacity"]["cpus"], pool["free"]["cpus"]) == (16, 14)
    assert "4 fake" in user("pools").out
    assert "'sortie pools' shows" in user("server", "status").out


def test_slurm_is_not_asked_for_each_look_at_the_pools_although_it_fails(user):
    slurm = Wrappers(user, poll="1h")
    slurm.fault("sinfo", "echo 'Unable to contact slurm controller' >&2; exit 1")

    for _ in range(3):
        assert "Unable to contact" in user("pools").out

    assert len(slurm.calls("sinfo")) == 1


def test_doctor_tries_a_node(ordinary, engine):
    found = findings(ordinary)

    assert "takes jobs" in found
    assert "reaches the server over TLS" in found
    engine.assert_nothing_is_left()


def test_doctor_finds_a_node_that_cannot_reach_the_server(user, engine):
    user.run("--", "true")
    user("server", "stop")
    user.set_pool(server={"runners": {"listen": "127.0.0.1:7421"}})

    assert "could not reach the server at 127.0.0.1:7421" in findings(user, status=1)


def test_pools_and_doctor_say_what_is_wrong_with_a_pool(user):
    user.set_pool(partition="none")
    assert "no partition 'none'" in findings(user, status=1).replace('"', "'")
    assert "none" in json.dumps([each["problem"] for each in user.json("pools")])

    user("server", "stop")
    Wrappers(user).folder.joinpath("sinfo").unlink()
    assert "sinfo was not found" in findings(user, status=1)
