"""`tensorboard` shows the event files of jobs, running or finished, in a real TensorBoard."""

from pathlib import Path
from urllib.parse import quote

from harness import wait_until
from notebooks import Notebook, activate
from shells import sleeper

WRITER = Path(__file__).parent / "stand_ins/write_events.py"
# Stands in for TensorBoard, and serves the folder that it was to read.
FILE_SERVER = """#!/bin/sh
folder=${1#--logdir=}
mkdir -p /tmp/pages/data; touch /tmp/pages/data/environment
echo "$folder" >/tmp/pages/folder
exec busybox httpd -f -p 127.0.0.1:$SORTIE_PORT -h /tmp/pages
"""


def wait_for_curve(board, run, expected):
    def is_shown():
        reply = board.tab.request("GET", f"/data/plugin/scalars/scalars?tag=loss&run={quote(run)}")
        return reply.status == 200 and [point[1:] for point in reply.json()] == expected

    wait_until(is_shown, f"{expected} in {run}")


def test_it_shows_finished_jobs_and_follows_running_ones_to_their_end(sortie, new_gate):
    activate(sortie).write("write.py", WRITER.read_text())
    more, last = new_gate(), new_gate()
    sortie("run", "-c", "python3 write.py $SORTIE_OUTPUT_DIR/logs 1=4 2=2")
    steps = [f"python3 write.py runs/a {point}" for point in ("1=8", "2=1", "3=0.5")]
    running = sortie.submit("-c", f"{steps[0]}; {more}; {steps[1]}; {last}; {steps[2]}")

    board = Notebook(sortie, "tensorboard", 1, running, "--grace=0s")

    assert board.shown["kind"] == "tensorboard"
    wait_for_curve(board, "job-1/logs", [[1, 4], [2, 2]])
    wait_for_curve(board, "job-2/runs/a", [[1, 8]])
    sortie.kill_server()
    sortie("server", "start")
    more.open()
    wait_for_curve(board, "job-2/runs/a", [[1, 8], [2, 1]])
    last.open()
    wait_for_curve(board, "job-2/runs/a", [[1, 8], [2, 1], [3, 0.5]])
    sortie("stop", board.job)
    assert "no results" in sortie("get", board.job, "--list", status=None).err


def watch(user, *jobs):
    """Returns a function that gives the files of a stand-in for TensorBoard."""
    line = f"sh -c '{FILE_SERVER}' sh"
    job = user.json("tensorboard", *jobs, "--grace=0s", "-c", line)["id"]
    listing = "cd $(cat /tmp/pages/folder); grep -r '' . || true"
    return lambda: set(user("exec", job, "-c", listing).out.split())


def test_a_viewer_sees_the_event_files_of_a_job_and_no_other_file(team):
    mei, raj, li = map(team.user, ("mei", "raj", "li"))
    team.project("vision", mei, viewer=raj)
    job = sleeper(mei, "--project=vision")
    files = "echo 1 >a.tfevents.1; echo private >notes; ln -s notes b.tfevents.2; ln -s . loop"
    mei("exec", job, "-c", files)

    shown = watch(raj, job)

    assert wait_until(shown, "the events") == {"./job-1/a.tfevents.1:1"}
    assert f"no job {job}" in li("tensorboard", job, status=125).err


def test_a_job_that_has_yet_to_start_is_shown_once_it_writes(team):
    mei = team.user("mei")
    first = mei.submit("-c", "until test -e go; do sleep 0.05; done")
    queued = mei.submit("--after", first, "-c", "echo 1 >$SORTIE_OUTPUT_DIR/a.tfevents.1")
    shown = watch(mei, queued)

    mei("exec", first, "--", "touch", "go", status=None)

    assert wait_until(shown, "the events") == {"./job-2/a.tfevents.1:1"}


def test_event_files_are_found_in_the_output_and_in_the_working_folder(team):
    mei = team.user("mei")
    mei("run", "-c", "echo longer >a.tfevents.1; echo short >$SORTIE_OUTPUT_DIR/b.tfevents.1")

    shown = watch(mei, 1)

    expected = {"./job-1/a.tfevents.1:longer", "./job-1/b.tfevents.1:short"}
    wait_until(lambda: shown() == expected, "both files")


def test_where_tensorboard_is_missing_the_error_says_how_to_get_it(sortie):
    sortie("run", "--", "true")

    result = sortie("tensorboard", 1, status=None)

    assert (result.returncode != 0, result.out) == (True, "")
    assert "pip install tensorboard" in result.err


def test_it_needs_a_job_that_exists(sortie):
    sortie("tensorboard", status=2)

    assert "no job 7" in sortie("tensorboard", 7, status=125).err


def test_it_is_not_told_that_it_gets_no_accelerator(sortie):
    sortie.configure("pools: {local: {devices: [{vendor: enflame, model: T20, count: 1}]}}")

    assert "no accelerator" in sortie("run", "--", "true").err
    result = sortie("tensorboard", 1, "--dry-run")
    assert "no accelerator" not in result.out + result.err
