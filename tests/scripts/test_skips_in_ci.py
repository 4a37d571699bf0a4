import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPPED_TEST = "def test_it(): pytest.skip('no tool')"
SKIPPED_MODULE = "pytest.skip('no tool', allow_module_level=True)"


@pytest.mark.parametrize(
    ("ci", "code", "status"),
    [
        ("true", "def test_it(): pass", 0),
        ("true", SKIPPED_TEST, 1),
        ("true", SKIPPED_MODULE, 1),
        ("", SKIPPED_TEST, 0),
    ],
)
@pytest.mark.parametrize("processes", ["0", "2"])
def test_a_skip_fails_the_run_only_in_ci(tmp_path, ci, code, status, processes):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_one.py").write_text("def test_it(): pass\n")
    (tmp_path / "test_two.py").write_text(f"import pytest\n{code}\n")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-n", processes],
        cwd=tmp_path,
        env=os.environ | {"CI": ci},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == status, result.stdout
    assert ("CI must run every test" in result.stdout) == (status == 1)
