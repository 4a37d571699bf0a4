"""Job files as people write and save them, and the flags that mirror their keys."""

import re
import subprocess

import pytest

ORDINARY = "name: 训练\nenv:\n  A: b\nrun: |\n  echo $A\n  echo 完\n"


def run_file(sortie, content, *flags, **options):
    sortie.write("job.yaml", content)
    return sortie("run", "job.yaml", *flags, **options)


def submit_file(sortie, content, *flags):
    return sortie.finish(int(run_file(sortie, content, "-d", *flags).out))


def test_every_key_means_what_its_flag_means(sortie):
    sortie.write("data/a")
    sortie("run", "--", "true")
    values = {"name": "n", "description": "d", "pool": "local", "cpus": "0.5", "memory": "64M"}
    values |= {"time": "1h", "grace": "3s", "retries": "2", "priority": "-4", "code": "."}
    values |= {"param_style": "hydra", "after": "1", "env": "A=b"}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in values.items()]
    text = "".join(f"{key}: {value}\n" for key, value in values.items())

    by_file = submit_file(sortie, f"{text}mounts: [data]\nparams: [k=v]\nrun: [echo]\n")
    by_flags = sortie.finish(sortie.submit(*flags, "--mount=data", "--param=k=v", "--", "echo"))

    differing = {key for key in by_file if by_file[key] != by_flags[key]}
    assert differing == {"id", "created_at", "started_at", "finished_at", "history"}
    assert (by_file["cpus"], by_file["memory"], by_file["time"]) == (0.5, 64 << 20, 3600)
    assert (by_file["grace"], by_file["retries"], by_file["priority"]) == (3, 2, -4)


def test_every_flag_that_describes_the_job_is_a_key(sortie):
    helps = sortie("run", "--help").out + sortie("deploy", "--help").out
    flags = set(re.findall(r"(?m)^  (?:-\w, )?--([\w-]+)", helps))
    flags -= {"from", "detach", "output", "dry-run", "json", "server", "help", "yes", "max-cost"}

    refusal = run_file(sortie, "zzzzzzzz: 1", status=2).err

    keys = set(refusal.partition("the keys are ")[2].strip().split(", ")) - {"run", "version"}
    assert {key.removesuffix("s") for key in keys} == {
        flag.replace("-", "_").removesuffix("s") for flag in flags
    }
    assert "retries" in keys


def test_flags_override_the_file_entry_by_entry(sortie):
    text = "name: file\ntime: 1h\nhere: true\nenv: {A: file, B: file}\nparams: {x: 1, y: 2}\n"
    flags = ["-n", "flag", "--no-code", "-e", "B=flag", "--param", "x=3", "--", "echo"]

    job = submit_file(sortie, f"{text}run: exit 1\n", *flags)

    assert (job["name"], job["time"], job["here"]) == ("flag", 3600, False)
    assert job["env"] == {"A": "file", "B": "flag"}
    assert sortie("logs", job["id"]).out == "--x=3 --y=2\n"


def test_values_reach_the_job_as_typed(sortie):
    values = ["3.10", "no", "1e-4", "007", "0x1F", "1_000", "null", "~", "12:30", "2024-01-02"]
    lines = "".join(f"  V{number}: {value}\n" for number, value in enumerate(values))
    names = " ".join(f"V{number}" for number in range(len(values)))

    result = run_file(sortie, f'env:\n{lines}params:\n{lines}run: printenv {names}; echo "$@"')

    params = [f"--V{number}={value}" for number, value in enumerate(values)]
    assert result.out.split() == values + params


def test_a_list_gives_arguments_as_typed(sortie):
    result = run_file(sortie, "run: [printf, '[%s]', 1.10, '', null, $HOME, 'a b', yes]")

    assert result.out == "[1.10][][null][$HOME][a b][yes]"


def test_a_name_without_a_value_is_passed_on_or_a_switch(sortie):
    text = 'env:\n  MINE:\nparams:\n  fast:\n  null: 1\nrun: echo $MINE "$@"'

    assert run_file(sortie, text, env={"MINE": "mine"}).out == "mine --fast --null=1\n"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(ORDINARY.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(ORDINARY.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(ORDINARY.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
        pytest.param(f"\ufeff{ORDINARY}".encode("utf-16-be"), id="UTF-16 BE"),
        pytest.param(ORDINARY.encode("utf-16-le"), id="UTF-16 unmarked"),
        pytest.param(ORDINARY.replace(": ", ":\t"), id="tabs after colons"),
        pytest.param(f"---\n# 注释：说明\nversion: 1\n{ORDINARY}...\n", id="markers"),
        pytest.param('{"name": "训练", "run": "echo b\\necho \\u5b8c"}', id="JSON"),
    ],
)
def test_however_it_was_saved_it_is_the_same_job(sortie, content):
    assert run_file(sortie, content).out == "b\n完\n"
    assert sortie.show(1)["name"] == "训练"


def test_tabs_and_full_width_colons_inside_values_are_kept(sortie):
    result = run_file(sortie, "name: 实验：一\nrun: |\n  cat <<END\n  \t损失：1\n  END\n")

    assert result.out == "\t损失：1\n"
    assert sortie.show(1)["name"] == "实验：一"


def test_a_job_file_may_be_a_pipe(sortie):
    with subprocess.Popen(["echo", "run: echo piped"], stdout=subprocess.PIPE) as writer:
        assert sortie("run", "/dev/stdin", stdin=writer.stdout).out == "piped\n"


BOMB = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))
MISTAKES = {
    "unknown key": ("name: a\nnum_workers: 2", "job.yaml:3: num_workers: unknown key", "'nodes'"),
    "strange key": ("zzyzx: 2", "job.yaml:2: zzyzx: unknown key", "the nearest is"),
    "misspelled key": ("retry: 2", "job.yaml:2: retry", "'retries'"),
    "flag as key": ("param-style: none", "job.yaml:2:", "'param_style'"),
    "repeated key": ("name: a\nname: b", "job.yaml:3:", "twice"),
    "full-width colon": ("name：a\ntime: 1h", "job.yaml:2:", "full-width colon"),
    "full-width colon within": ("env:\n  A：1", "job.yaml:3:", "full-width colon"),
    "full-width space": ("env:\n\u3000A: 1", "job.yaml:3:", "full-width space"),
    "tab": ("env:\n\tA: 1", "job.yaml:3:", "tab"),
    "no space": ("name:a\ntime: 1h", "job.yaml:", "a space after"),
    "colon in a value": ("name: a: b", "job.yaml:2:", "quotes"),
    "open quote": ('name: "a\ntime: 1h\n', "job.yaml:", "quot"),
    "open single quote": ("name: 'a\ntime: 1h\n", "job.yaml:", "quot"),
    "GBK": ("name: 训练".encode("gbk"), "job.yaml", "line 2", "UTF-8"),
    "ambiguous time": ("time: 30", "job.yaml:2: time", "ambiguous"),
    "ambiguous size": ("memory: 32", "job.yaml:2: memory", "ambiguous"),
    "list as a value": ("params:\n  sizes: [1, 2]", "job.yaml:3: sizes", "quotes"),
    "NUL": ('env: {A: "a\\0b"}', "job.yaml:2:", "NUL"),
    "two sources": ("here: true\nno_code: true", "job.yaml:3:", "exclude each other"),
    "two documents": ("---\nname: b", "job.yaml:3:", "second document"),
    "newer version": ("version: 2", "job.yaml:2:", "newer Sortie"),
    "too large": ("#" * (1 << 20), "job.yaml", "larger than 1 MiB"),
    "too deep": ("env: " + "[" * 100_000, "job.yaml:2:", "32 levels"),
    "too deep in blocks": ("env:\n" + "- " * 100_000, "job.yaml:3:", "32 levels"),
    "alias bomb": (f"a0: &a0 x\n{BOMB}", "job.yaml:", "aliases expand"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_with_its_place(sortie, mistake):
    lines, *expected = MISTAKES[mistake]
    content = b"run: echo\n" + (lines if isinstance(lines, bytes) else lines.encode())

    refusal = run_file(sortie, content, status=2).err

    assert [part for part in expected if part not in refusal] == [], refusal


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("missing.yaml", "missing.yaml: No such file"),
        ("empty.yaml", "add a 'run:' line"),
        ("list.yaml", "key: value"),
        (".", "is a folder"),
        ("/dev/zero", "larger than 1 MiB"),
    ],
)
def test_what_is_no_job_file_is_refused(sortie, path, message):
    sortie.write("empty.yaml")
    sortie.write("list.yaml", "- python3\n- train.py\n")

    assert message in sortie("run", path, status=2).err
