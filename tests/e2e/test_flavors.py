"""A flavor is a named size in a pool. Both list the images that suit them, and may name one."""

import re

import pytest

from containers import machine_fixture
from oci_images import ARCHITECTURE, busybox_image
from smi_tools import configure_pool, declare, variables

machine = machine_fixture("machine", [("root", None)])

GIB = 1 << 30
T20 = {"vendor": "enflame", "model": "T20", "count": 2}
V100 = {"vendor": "nvidia", "model": "V100", "driver": "440.33"}
A100 = {"vendor": "nvidia", "model": "A100", "driver": "535.104.05"}
FLAVORS = {
    "t20": {"pool": "local", "gpus": "T20:1", "cpus": 2, "memory": "1G", "price": 1.5},
    "small": {"cpus": 1},
}


def named_image(sortie, name, **env):
    return busybox_image(sortie, tag=name, env={"IMAGE": name} | env)


def test_a_flavor_fills_in_the_size_and_flags_override_it(sortie):
    declare(sortie, T20, flavors=FLAVORS)

    assert variables(sortie, "--flavor=t20")["TOPS_VISIBLE_DEVICES"] == "0"
    assert variables(sortie, "--flavor=t20", "--gpus=2", "--cpus=3")["SORTIE_GPUS_PER_NODE"] == "2"

    sizes = [(job["flavor"], job["cpus"], job["memory"]) for job in map(sortie.show, (1, 2))]
    assert sizes == [("t20", 2, GIB), ("t20", 3, GIB)]


def test_a_flavor_without_devices_gives_none_and_no_notice(sortie):
    declare(sortie, T20, flavors=FLAVORS)
    sortie.write("job.yaml", "run: echo $SORTIE_DEVICE\nflavor: small\n")

    result = sortie("run", "job.yaml")

    assert result.out == "cpu\n"
    assert "--gpus" not in result.err


def test_a_rerun_with_another_flavor_has_that_flavors_size(sortie):
    declare(sortie, T20, flavors=FLAVORS)
    sortie("run", "--flavor=t20", "--", "printenv", "SORTIE_DEVICE")

    assert sortie("rerun", 1).out == "gcu\n"
    assert sortie("rerun", 1, "--flavor=small").out == "cpu\n"
    assert (sortie.show(3)["cpus"], sortie.show(3)["memory"]) == (1, None)


def test_a_flavor_chooses_its_pool(sortie):
    sortie.configure("pools: {first: {}, second: {}}\nflavors: {there: {pool: second}}")

    assert sortie.show(sortie.submit("--flavor=there", "--", "true"))["pool"] == "second"
    refusal = sortie("run", "--flavor=there", "--pool=first", "--", "true", status=None)
    assert refusal.returncode != 0
    assert "belongs to the pool 'second'" in refusal.err


@pytest.mark.parametrize(("flavors", "hint"), [(FLAVORS, "t20, small"), (None, "has none")])
def test_an_unknown_flavor_is_refused_with_those_that_there_are(sortie, flavors, hint):
    declare(sortie, T20, flavors=flavors)

    refusal = sortie("run", "--flavor=t21", "--", "true", status=None)

    assert refusal.returncode != 0
    assert "no flavor 't21'" in refusal.err
    assert hint in refusal.err


def test_a_dry_run_shows_a_flavors_size_and_price(sortie):
    declare(sortie, T20, flavors=FLAVORS)

    plan = sortie("run", "--dry-run", "--flavor=t20", "--", "true").out

    assert [x for x in ("1 T20 device", "2 CPUs, 1 GiB", "1.5 credits/h") if x not in plan] == []


@pytest.mark.parametrize(
    ("flavor", "said"),
    [
        ("{pool: hpc}", "no pool 'hpc'"),
        ("{gpu: 1}", "'gpus'"),
        ("{gpus: 1.5}", "'1.5'"),
        ("{memory: 30}", "no unit"),
        ("{price: -1}", "not a price"),
        ("{price: nan}", "not a price"),
    ],
)
def test_a_mistake_in_a_flavor_is_named_with_its_line(sortie, flavor, said):
    sortie.configure(f"flavors:\n  good: {{cpus: 1}}\n  bad: {flavor}\n")

    refusal = sortie("server", "start", status=1).err

    assert said in refusal
    assert "server.yaml:3" in refusal


def test_pools_lists_devices_load_and_flavors(sortie, gate):
    declare(sortie, T20, flavors=FLAVORS)
    sortie.wait_for(sortie.submit("--flavor=t20", "-c", gate), "running")

    (pool,) = sortie.json("pools")
    text = sortie("pools").out

    assert (pool["architecture"], pool["devices"]) == (ARCHITECTURE, "2 enflame T20")
    assert [flavor["name"] for flavor in pool["flavors"]] == ["t20", "small"]
    assert re.search(r"(?m)^  t20 +T20:1 +2 CPUs +1 GiB +1.5 credits/h", text), text
    assert "1 of 2" in text


def test_the_image_is_the_jobs_else_the_flavors_else_the_pools(sortie, machine):
    of_pool, of_flavor, own = (named_image(sortie, name) for name in ("pool", "flavor", "own"))
    flavors = {"plain": {}, "special": {"image": of_flavor}, "bare": {"image": "none"}}
    configure_pool(sortie, flavors, image=of_pool)

    def image(*flags):
        return variables(sortie, *flags).get("IMAGE")

    assert [image(), image("--flavor=plain"), image("--flavor=special")] == [
        "pool",
        "pool",
        "flavor",
    ]
    assert image("--flavor=special", "--image", own) == "own"
    assert [image("--flavor=bare"), image("--image=none")] == [None, None]


def test_a_rerun_of_a_job_without_an_image_does_not_take_the_new_default(sortie, machine):
    sortie("run", "-c", "echo ${IMAGE-none}")
    sortie("server", "stop")
    configure_pool(sortie, image=named_image(sortie, "pool"))

    assert sortie("rerun", 1).out == "none\n"


def test_a_default_image_that_does_not_suit_is_refused_like_any(sortie, machine):
    image = named_image(sortie, "new", CUDA_VERSION="12.1")
    declare(sortie, V100, flavors={"v100": {"gpus": 1, "image": image}})

    assert "440.33" in sortie("run", "--flavor=v100", "--", "true", status=125).err


def test_each_flavor_lists_the_images_that_suit_it(sortie, machine):
    old = named_image(sortie, "old", CUDA_VERSION="10.2")
    new = named_image(sortie, "new", CUDA_VERSION="12.1")
    advised = "registry.invalid/team/advised:1"
    flavors = {
        "v100": {"gpus": "V100", "image": old},
        "a100": {"gpus": "A100", "images": [advised]},
    }
    declare(sortie, V100, A100, flavors=flavors)
    for image in old, new:
        sortie("image", "pull", image)

    (pool,) = sortie.json("pools")

    v100, a100 = pool["flavors"]
    assert set(pool["images"]) == {old, new}
    assert (v100["image"], v100["images"]) == (old, [old])
    assert {advised, new} <= set(a100["images"])
    assert "old (default)" in sortie("pools").out


def test_an_image_made_for_another_vendor_is_not_listed_as_suiting(sortie, machine):
    declare(sortie, T20, flavors=FLAVORS)
    sortie("image", "pull", named_image(sortie, "cuda", NVIDIA_REQUIRE_CUDA="cuda>=12.1"))

    assert sortie.json("pools")[0]["flavors"][0]["images"] == []
