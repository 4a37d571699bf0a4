"""What git sends over HTTP, for tests that call a repository's routes themselves."""

import subprocess

from harness import PATIENCE

# A request that asks for nothing.
NOTHING = b"0000"


def push_request(sortie):
    """Makes a commit, and returns its id and the request that pushes it to a new branch main."""

    def git(*words, given=b""):
        line = ["git", "-c", "user.name=Mei", "-c", "user.email=mei@example.edu", *words]
        how = {"cwd": sortie.base, "env": sortie.env | {"GIT_DIR": "made.git"}, "timeout": PATIENCE}
        return subprocess.run(line, input=given, capture_output=True, check=True, **how).stdout

    git("init", "--bare")
    blob = git("hash-object", "-w", "--stdin", given=b"print('trained')\n").strip()
    tree = git("mktree", given=b"100644 blob %s\ttrain.py\n" % blob).strip()
    commit = git("commit-tree", "-m", "Begin", tree).strip()
    order = b"%s %s refs/heads/main\0report-status" % (b"0" * 40, commit)
    pack = git("pack-objects", "--revs", "--stdout", given=commit + b"\n")
    return commit.decode(), b"%04x%s0000%s" % (len(order) + 4, order, pack)
