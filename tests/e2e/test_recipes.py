"""The recipes in packaging/images, short of building them, which scripts/test-image does."""

import re

import pytest

from harness import ROOT
from oci_images import busybox_image

RECIPES = ROOT / "packaging/images"


@pytest.mark.parametrize("recipe", ["pytorch-cpu", "pytorch-cuda", "paddle"])
def test_a_recipe_is_a_job_file_whose_setup_finds_its_files(sortie, recipe):
    # Even a dry run would ask a registry for the recipe's own base.
    flags = ["--dry-run", "--image", busybox_image(sortie), "-c", "true"]
    job = sortie.json("run", RECIPES / recipe / "job.yaml", *flags)
    named = re.findall(r"\S+\.(?:sh|txt)\b", (RECIPES / recipe / "job.yaml").read_text())
    assert "install.sh" in named
    assert [name for name in named if name not in job["paths"]] == []
