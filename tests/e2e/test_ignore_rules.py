"""Which files stay behind, and how the user learns of it."""

import os
import re
import shlex
import subprocess

import pytest

RULES = {
    ".gitignore": "dataset/*\n*.log\n!keep.log\n/top\nbuild/\n**/cache/*.bin\n\\#hash\n数据\n",
    "pkg/.gitignore": "*.tmp\n!debug.log\n/local\r\n[ab].txt  \n",
    "pkg/deep/.gitignore": "*\n!*/\n!*.py\n",
}
FILES = [
    *("dataset/a", "pkg/dataset/b.py", "a.log", "keep.log", "pkg/debug.log", "pkg/other.log"),
    *("top", "pkg/top", "build/keep.log", "pkg/build", "x/cache/a.bin", "x/cache/y/a.bin", "#hash"),
    *("a.tmp", "pkg/a.tmp", "pkg/local", "pkg/sub/local", "pkg/a.txt", "pkg/c.txt", "数据/一"),
    *("pkg/deep/a.py", "pkg/deep/a.c", "pkg/deep/er/b.py"),
]


def git(sortie, *words, cwd=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    done = subprocess.run(
        ["git", *identity, *words],
        cwd=cwd or sortie.folder,
        env=sortie.env,
        check=True,
        capture_output=True,
    )
    return os.fsdecode(done.stdout)


def files_of_git(sortie, cwd=None):
    return set(git(sortie, "ls-files", "-zco", "--exclude-standard", cwd=cwd).split("\0")[:-1])


def files_of_a_job(sortie, cwd=None):
    listing = sortie("run", "--", "find", "!", "-type", "d", "-printf", r"%P\0", cwd=cwd)
    return set(listing.out.split("\0")[:-1])


def populate(sortie, names=FILES, rules=RULES):
    for name, content in (dict.fromkeys(names, "") | rules).items():
        sortie.write(name, content)


def test_in_a_repository_the_files_are_gits_own(sortie):
    populate(sortie, [*FILES, "build/tracked", "tracked.log", "excluded", "pkg/personal"])
    git(sortie, "init")
    git(sortie, "add", "--force", "build/tracked", "tracked.log")
    sortie.write(".git/info/exclude", "excluded\n")
    (sortie.base / "user/ignore").write_text("personal\n")
    git(sortie, "config", "--global", "core.excludesFile", "~/ignore")

    files = files_of_a_job(sortie)

    assert files == files_of_git(sortie)
    assert {"pkg/dataset/b.py", "build/tracked", "tracked.log"} <= files
    assert not {"dataset/a", "excluded", "pkg/personal", ".git/HEAD"} & files


def test_outside_a_repository_the_rules_are_the_same(sortie):
    populate(sortie)

    files = files_of_a_job(sortie)

    git(sortie, "init")
    assert files == files_of_git(sortie)


def test_in_a_subfolder_the_rules_above_it_apply(sortie):
    populate(sortie)
    git(sortie, "init")

    files = files_of_a_job(sortie, sortie.folder / "pkg")

    assert files == files_of_git(sortie, sortie.folder / "pkg")
    assert "other.log" not in files


def test_a_folder_that_its_repository_ignores_can_still_be_submitted(sortie):
    populate(sortie, ["scratch/try.py"], {".gitignore": "*\n"})
    git(sortie, "init")

    assert files_of_a_job(sortie, sortie.folder / "scratch") == {"try.py"}


def test_a_linked_work_tree_keeps_its_tracked_files_and_leaves_its_git_file(sortie):
    populate(sortie, ["tracked.log"], {".gitignore": "*.log\n"})
    git(sortie, "init")
    git(sortie, "add", "--force", ".")
    git(sortie, "commit", "-m", "First")
    git(sortie, "worktree", "add", "../linked")
    (sortie.base / "linked/new.log").touch()

    assert files_of_a_job(sortie, sortie.base / "linked") == {".gitignore", "tracked.log"}


def test_a_repository_within_arrives_by_its_own_rules(sortie):
    rules = {".gitignore": "*.c\n", "inner/.gitignore": "*.o\n"}
    populate(sortie, ["inner/a.c", "inner/a.o"], rules)
    git(sortie, "init")
    git(sortie, "init", "inner")

    assert files_of_a_job(sortie) == {*rules, "inner/a.c"}


def test_a_change_of_the_rules_alone_changes_the_next_snapshot(sortie):
    populate(sortie, ["sub/a.log"], {})
    git(sortie, "init")
    assert files_of_a_job(sortie) == {"sub/a.log"}

    sortie.write(".git/info/exclude", "*.log\n")
    assert files_of_a_job(sortie) == set()

    git(sortie, "add", "--force", "sub/a.log")
    assert files_of_a_job(sortie) == {"sub/a.log"}


def test_sortieignore_has_the_last_word(sortie):
    rules = {
        ".gitignore": "data/\n.env\n",
        ".sortieignore": "!.env\n!/data/labels/*.csv\ndocs/\n*.ipynb\n!.git\n",
        "sub/.gitignore": "!*.ipynb\n",
    }
    names = [".env", "data/big", "data/labels/a.csv", "data/labels/a.png", "docs/a", "sub/a.ipynb"]
    populate(sortie, names, rules)
    git(sortie, "init")
    git(sortie, "add", "docs")

    assert files_of_a_job(sortie) == {*rules, ".env", "data/labels/a.csv"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sortieignore_saved_on_windows_works(sortie, encoding):
    populate(sortie, ["数据", "big", "a.py"], {".sortieignore": "数据\r\nbig\r\n".encode(encoding)})

    assert files_of_a_job(sortie) == {".sortieignore", "a.py"}


def test_run_names_the_top_level_entries_that_were_left_out(sortie):
    names = ["data/a", "data/b", "a.log", "src/b.log", "src/c.py", "src/__pycache__/c.pyc"]
    populate(sortie, names, {".gitignore": "data/*\n*.log\n__pycache__\n"})

    result = sortie("run", "--", "true")

    named = re.search("left out by ignore rules: (.*)", result.err)[1]
    assert set(named.split(", ")) == {"data/", "a.log", "parts of src/"}


def test_nothing_is_said_where_only_git_and_byte_code_stay_behind(sortie):
    populate(sortie, ["a.py", "__pycache__/a.pyc"], {".gitignore": "__pycache__/\n"})
    git(sortie, "init")

    assert sortie("run", "-d", "--", "true").err == ""


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("cat data/train.csv", ".gitignore:2: data/"),
        ("cd data", ".gitignore:2: data/"),
        ("python3 -c 'import os; open(os.path.abspath(\"data/train.csv\"))'", ".gitignore:2"),
        ("python3 -B -c 'import settings'", ".sortieignore:1: settings.py"),
        ("cat 'my set/a'", ".sortieignore:2: my set/*"),
    ],
)
def test_why_connects_a_failure_to_the_rule_and_both_ways_out_work(sortie, line, rule):
    rules = {".gitignore": "# large\ndata/\n", ".sortieignore": "settings.py\nmy set/*\n"}
    populate(sortie, ["data/train.csv", "settings.py", "my set/a"], rules)

    failure = sortie("run", "-c", line, status=1)

    reason = sortie.json("why", 1)["reason"]
    assert reason["code"] == "ignored_path"
    assert rule in reason["message"]
    assert rule in failure.err
    mount, new_rule = re.match("add (.*) to use it .* the line '(.*)' to", reason["hint"]).groups()
    sortie("run", *shlex.split(mount), "-c", line)
    sortie.write(".sortieignore", f"{rules['.sortieignore']}{new_rule}\n")
    sortie("run", "-c", line)


@pytest.mark.parametrize("line", ["cat metadata/a", "cat /nowhere/data/a", "echo data/a; false"])
def test_why_does_not_blame_a_rule_for_another_failure(sortie, line):
    populate(sortie, ["data/a"], {".gitignore": "data/\n"})

    assert sortie.json("run", "-c", line, status=1)["reason"]["code"] != "ignored_path"
