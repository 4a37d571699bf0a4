"""What a job in an image sees of the machine's files, and what it can change."""

import os

from attempts import wait_until_cleared
from containers import USER_ID
from oci_images import busybox_image, file, folder


def state_of(top):
    """All that a change to a file would show in."""
    found = {}
    for path in top.rglob("*"):
        status = path.lstat()
        found[path] = (status.st_mode, status.st_uid, status.st_size, status.st_ctime_ns)
    return found


def add_asset(sortie, kind, name):
    sortie.write(f"../{name}/file", name)
    sortie.give(sortie.base / name)
    sortie(kind, "add", name, sortie.base / name)


def test_the_root_is_writable_and_thrown_away_and_no_cached_layer_changes(sortie, each_way):
    entries = [folder("opt"), file("opt/edited", "old\n"), file("opt/gone"), folder("opt/tree")]
    each_way.image = busybox_image(sortie, *entries, file("opt/tree/leaf"))
    look = "cat /opt/edited; find /opt /tmp /root | sort; stat -c %a /opt/edited /"
    before = each_way.run("-c", look).out
    wait_until_cleared(sortie)
    (cached,) = sortie.home.glob("nodes/*/**/opt/edited")
    layer = state_of(cached.parents[1])

    changed = each_way.run(
        "-c",
        """echo new >>/opt/edited; chmod 600 /opt/edited; rm /opt/gone
        mv /opt/tree /opt/moved; mkdir /opt/tree; touch /tmp/new /root/new
        cat /opt/edited; find /opt -type f | sort""",
    )

    assert changed.out == "old\nnew\n/opt/edited\n/opt/moved/leaf\n"
    assert each_way.run("-c", look).out == before
    assert before.endswith("644\n755\n")
    assert state_of(cached.parents[1]) == layer


def test_jobs_side_by_side_share_neither_root_nor_processes(sortie, each_user):
    each_user.hold("touch /tmp/first /dev/shm/first")

    result = each_user.run("-c", "find /tmp /dev/shm -type f; exec ps -o comm")

    assert result.out.split() == ["COMMAND", "sortie-init", "ps"]


def test_the_machines_files_are_not_there(sortie, both_ends):
    paths = f"{sortie.folder} {sortie.home} /usr/bin/python3 /bin/sh"

    assert both_ends.run("-c", f"ls -d {paths}", status=1).out == "/bin/sh\n"


def test_inputs_and_mounts_are_read_only_also_for_root(sortie, each_way):
    add_asset(sortie, "dataset", "digits")
    add_asset(sortie, "model", "base")
    sortie.write("data/file", "relative")
    sortie.write(".gitignore", "data/\n")
    outside = sortie.write("../outside/file", "absolute").parent
    inputs = ["--dataset=digits", "--model=base", "--mount=data", f"--mount={outside}:/mnt/x"]
    work = """for place in $SORTIE_DATASET_DIR/digits $SORTIE_MODEL_DIR/base data /mnt/x; do
        for change in "touch $place/new" "rm $place/file" "chmod 777 $place/file" \\
            "truncate -s0 $place/file"; do
            $change 2>&1 | grep -q Read-only || echo allowed: $change
        done
        cat $place/file; echo
    done"""

    result = each_way.run(*inputs, "-c", work)

    assert result.out.split("\n") == ["digits", "base", "relative", "absolute", ""]
    assert sortie.show(1)["results"]["files"] == 0


def test_what_is_mounted_beneath_a_read_only_mount_is_read_only_too(sortie, each_way):
    inner = sortie.write("../outer/inner/hidden").parent
    each_way.inside.run(f"mount -t tmpfs -o mode=777 tmpfs {inner}; echo seen >{inner}/file")

    result = each_way.run(
        f"--mount={inner.parent}:/data", "-c", "cat /data/inner/file; touch /data/inner/x", status=1
    )

    assert result.out == "seen\n"
    assert "Read-only" in result.err


def test_what_a_job_writes_to_a_writable_mount_belongs_to_the_user(each_way):
    each_way.run(*each_way.share, "-c", "echo written >/shared/file")

    written = each_way.shared / "file"
    assert written.read_text() == "written\n"
    assert written.stat().st_uid == (0 if each_way.user == "root" else USER_ID)


def test_a_mount_without_a_target_is_where_it_is_on_the_machine(sortie, both_ends):
    odd = sortie.write("../a b,c=训练/file", "found").parent.resolve()

    assert both_ends.run("--mount", odd, "--", "cat", odd / "file").out == "found"


def test_here_works_in_the_folder_itself(sortie, each_user):
    sortie.write("input", "code\n")
    work = "cat input; echo made >new; echo out >$SORTIE_OUTPUT_DIR/o"

    result = each_user.run("--here", "-c", work)

    assert result.out == "code\n"
    assert sorted(os.listdir(sortie.folder)) == ["input", "new"]
    assert sortie.result(1, "output/o") == b"out\n"


def test_the_cache_lasts_and_is_the_same_without_an_image(sortie, each_user):
    add = "echo $SORTIE_JOB_ID >>$SORTIE_CACHE_DIR/seen; cat $SORTIE_CACHE_DIR/seen"

    each_user.run("-c", add)
    sortie("run", "-c", add)

    assert each_user.run("-c", add).out == "1\n2\n3\n"
    assert sortie.show(3)["results"]["files"] == 0


def test_files_of_other_owners_are_results_and_trouble_no_later_job(sortie, each_user):
    sortie.write("code/input", "code\n")
    work = """mkdir private /private; echo secret | tee /private/file >private/file
        chmod -R go= private /private code; chown -R 1000:1000 . /private $SORTIE_OUTPUT_DIR"""

    each_user.run("-c", work)

    assert sortie.result(1, "workdir/private/file") == b"secret\n"
    wait_until_cleared(sortie)
    later = "echo more >>code/input && touch new $SORTIE_OUTPUT_DIR/new && ls && cat code/input"
    assert sortie("run", "-c", later).out == "code\nnew\ncode\nmore\n"
    assert each_user.run("-c", "stat -c %u . code code/input").out == "0\n0\n0\n"


def test_the_umask_of_the_server_does_not_show_in_the_image(sortie, each_user):
    sortie("server", "start", umask=0o077)

    result = each_user.run("-c", "stat -c %a / /etc /etc/passwd /tmp /dev/shm; umask", umask=0o027)

    assert result.out.split() == ["755", "755", "644", "1777", "1777", "0027"]


def test_a_home_with_commas_and_colons_in_its_path_serves(sortie, both_ends):
    sortie.home = sortie.base / "user" / "a,b:c d"
    both_ends.configure()

    result = both_ends.run("--", "echo", "ran")

    assert (result.out, sortie.show(1)["notices"]) == ("ran\n", [])
