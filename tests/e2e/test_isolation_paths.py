"""A team's user names the machine's files only inside what the administrator allows."""

import pytest

import lab as labs
from lab import BOTH_ENDS, ROOT, lab_fixture
from oci_images import Image, busybox

lab = lab_fixture("lab", BOTH_ENDS)
where = labs.with_and_without_image
root_only = pytest.mark.parametrize("lab", ROOT, indirect=True, ids=["root"])

REFUSED = "not among what this server lets you"


@pytest.fixture
def data(lab):
    """Allowed for reading. Its entry `out` is a link to a folder that is not allowed."""
    folder = lab.folder("data", 0o777, notes="allowed\n")
    (folder / "out").symlink_to(lab.folder("data-private", 0o777, notes="private\n"))
    lab.configure(allow=[folder])
    return folder


def ways_out(data):
    return [f"{data}-private", f"{data}/../data-private", f"{data}/out"]


def here(user, lab, folder, *args, **options):
    user.prefix = lab.inside.prefix(folder)
    return user("run", "--here", *args, cwd=folder, **options)


def test_an_allowed_folder_is_mounted_and_written_only_where_that_is_allowed(lab, data, where):
    mei = lab.user("mei")
    flags = ("run", *where, f"--mount={data}:/data", *lab.machine.share)

    result = mei(*flags, "-c", "cp /data/notes /shared; touch /data/new", status=1)

    assert (lab.shared / "notes").read_text() == "allowed\n"
    assert "Read-only" in result.err
    assert "write to" in mei("run", f"--mount={data}:/data:rw", "--", "true", status=125).err


def test_any_other_mount_is_refused_with_what_is_allowed(lab, data):
    mei = lab.user("mei")

    for path in (*ways_out(data), f"{data}/out/notes", lab.base, lab.admin.home):
        result = mei("run", f"--mount={path}:/in", "--", "true", status=125)
        assert REFUSED in result.err, path
        assert f"{lab.shared}:rw" in result.err
    assert mei.json("ls", "--all") == []


@root_only
def test_a_refusal_does_not_tell_what_exists(lab, data):
    mei = lab.user("mei")

    def refusal(path):
        return mei("run", f"--mount={path}:/in", "--", "true", status=125).err.replace(path, "")

    assert refusal(f"{data}-private") == refusal(f"{data}-absent")


def test_a_link_that_stays_inside_works_and_one_in_a_mount_leads_nowhere(lab, data):
    (lab.shared / "link").symlink_to(data)
    line = "cat /in/notes /in/out/notes"

    result = lab.user("mei")("run", f"--mount={lab.shared}/link:/in", "-c", line, status=1)

    assert result.out == "allowed\n"


@root_only
def test_a_link_does_not_make_writable_what_is_allowed_for_reading(lab, data):
    (lab.shared / "link").symlink_to(data)

    result = lab.user("mei")("run", f"--mount={lab.shared}/link:/in:rw", "--", "true", status=125)

    assert REFUSED in result.err


@pytest.mark.parametrize("how", ["mount", "dataset"])
def test_a_folder_that_became_a_link_while_the_job_waited_is_refused(lab, data, how):
    folder = lab.folder("shared/set", notes="allowed\n")
    mei = lab.user("mei")
    mei("dataset", "add", "set", folder, "--in-place")
    flag = f"--mount={folder}:/in" if how == "mount" else "--dataset=set"
    lab.admin("admin", "drain")
    job = mei.submit(flag, "-c", "cat /in/notes $SORTIE_DATASET_DIR/set/notes")

    folder.rename(lab.shared / "former")
    folder.symlink_to(f"{data}-private")
    lab.admin("admin", "undrain")

    ended = mei.finish(job)
    assert (ended["exit_status"], mei("logs", job).out) == (125, "")
    assert REFUSED in ended["reason"]["message"]


def test_the_servers_own_files_are_refused_even_inside_an_allowed_folder(lab):
    lab.configure(allow=[lab.base])
    mei = lab.user("mei")

    for path in (lab.base, lab.admin.home, lab.admin.home / "server.yaml"):
        result = mei("run", f"--mount={path}:/in", "--", "true", status=125)
        assert "the server's own files" in result.err, path


def test_here_works_in_a_folder_that_may_be_written(lab, data, where):
    here(lab.user("mei"), lab, lab.shared, *where, "-c", "echo made >model")

    assert (lab.shared / "model").read_text() == "made\n"


@root_only
def test_here_is_refused_in_any_other(lab, data):
    mei = lab.user("mei")

    for folder in (data, mei.folder, *ways_out(data)):
        assert REFUSED in here(mei, lab, folder, "--", "true", status=125).err, folder


def test_a_dataset_in_place_is_read_where_that_is_allowed(lab, data, where):
    mei = lab.user("mei")
    mei("dataset", "add", "set", data, "--in-place")
    line = "cd $SORTIE_DATASET_DIR/set; cat notes out/notes; touch new"

    result = mei("run", *where, "--dataset=set", "-c", line, status=1)

    assert (result.out, "Read-only" in result.err) == ("allowed\n", True)


@root_only
def test_a_dataset_in_place_is_refused_anywhere_else(lab, data):
    mei = lab.user("mei")

    for path in (*ways_out(data), lab.admin.home):
        assert REFUSED in mei("dataset", "add", "set", path, "--in-place", status=1).err, path
    assert mei.json("dataset", "ls") == []


@root_only
def test_an_image_is_read_only_from_an_allowed_folder(lab, data):
    image = Image(busybox())
    image.save(f"{data}-private")
    mei = lab.user("mei")

    for path in ways_out(data):
        assert REFUSED in mei("image", "pull", f"oci:{path}", status=1).err, path
        assert REFUSED in mei("run", f"--image=oci:{path}", "--", "true", status=125).err, path
    assert mei.json("image", "ls") == []
    assert mei("run", "--image", image.save(data / "layout"), "--", "echo", "ran").out == "ran\n"


@root_only
@pytest.mark.parametrize("through", ["allow", "shared"])
def test_no_image_is_read_where_a_job_could_have_put_links(lab, data, through):
    lab.configure(**{"allow": [data]} | {through: [f"{data}:rw"]})
    Image(busybox()).save(f"{data}-private")
    layout = lab.folder("data/layout")
    for entry in ("oci-layout", "index.json", "blobs"):
        (layout / entry).symlink_to(f"{data}-private/{entry}")
    mei = lab.user("mei")

    result = mei("image", "pull", f"oci:{layout}", status=1)

    assert "jobs may write" in result.err
    assert mei.json("image", "ls") == []


@root_only
def test_no_user_has_the_server_write_an_image_on_its_machine(lab):
    mei = lab.user("mei")
    mei("image", "pull", lab.machine.image)

    result = mei("image", "push", lab.machine.image, f"oci:{lab.shared}/copy", status=1)

    assert "only an administrator" in result.err
    assert list(lab.shared.iterdir()) == []
