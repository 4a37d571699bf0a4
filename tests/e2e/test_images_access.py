"""Credentials, certificates and mirrors of registries."""

import base64
import json

import pytest

from image_views import listed, pull, refusal
from oci_images import Image, file, layer
from registry import PASSWORD, USER
from store_files import configure

LAYER = layer(file("word", "private"))
IMAGE = Image(LAYER)
LOGIN = {"username": USER, "password": PASSWORD}


@pytest.fixture
def private(new_registry):
    return new_registry(private=True)


def write_login(path, registry):
    secret = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"auths": {registry.host: {"auth": secret}}}))


@pytest.mark.parametrize("login", [{}, LOGIN | {"password": "mistaken"}], ids=["none", "wrong"])
def test_a_private_registry_s_refusal_says_how_to_log_in(sortie, private, login):
    configure(sortie, registries={private.host: login})

    said = refusal(sortie, private.add(IMAGE))

    assert f"{private.host} refuses it" in said and f"skopeo login {private.host}" in said
    assert "mistaken" not in said


def test_the_settings_give_credentials_that_are_kept_nowhere_else(sortie, private):
    configure(sortie, registries={private.host: LOGIN})
    name = private.add(IMAGE)

    assert pull(sortie, name)["digest"] == IMAGE.digest
    sortie("image", "push", name, f"{private.host}/copy:1")

    secrets = b"s3cret", base64.b64encode(f"{USER}:{PASSWORD}".encode())
    files = [path for path in sortie.home.rglob("*") if path.is_file()]
    telling = [path.name for path in files if any(each in path.read_bytes() for each in secrets)]
    assert telling == ["server.yaml"]


@pytest.mark.parametrize(
    ("path", "variables"),
    [
        ("user/.docker/config.json", {}),
        ("user/.config/containers/auth.json", {}),
        ("own.json", {"REGISTRY_AUTH_FILE": "{}/own.json"}),
        ("project/own.json", {"REGISTRY_AUTH_FILE": "own.json"}),
        ("docker/config.json", {"DOCKER_CONFIG": "{}/docker"}),
        ("run/containers/auth.json", {"XDG_RUNTIME_DIR": "{}/run"}),
    ],
    ids=["docker", "containers", "named", "relative", "docker elsewhere", "session"],
)
def test_a_login_of_docker_or_skopeo_counts_at_once(sortie, private, path, variables):
    name = private.add(IMAGE)
    sortie("server", "start")
    write_login(sortie.base / path, private)
    env = {key: value.format(sortie.base) for key, value in variables.items()}

    assert pull(sortie, name, env=env)["digest"] == IMAGE.digest


def test_an_ordinary_user_pulls_from_a_registry(sortie, ordinary, registry):
    assert pull(sortie, registry.add(IMAGE))["digest"] == IMAGE.digest


def test_a_certificate_is_trusted_only_if_the_settings_name_its_authority(sortie, new_registry):
    secure = new_registry(secure=True)
    name = secure.add(IMAGE)
    configure(sortie, registries={secure.host: {"insecure": False}})
    assert "give its 'certificates'" in refusal(sortie, name)
    sortie("server", "stop")

    trusted = {"insecure": False, "certificates": secure.certificates}
    configure(sortie, registries={secure.host: trusted})

    assert pull(sortie, name)["digest"] == IMAGE.digest


def test_a_secure_registry_is_not_asked_in_plain_http(sortie, registry):
    configure(sortie, registries={registry.host: {"insecure": False} | LOGIN})

    assert "insecure: true" in refusal(sortie, registry.add(IMAGE))
    assert registry.requests == []


def test_a_mirror_spares_the_registry_and_keeps_its_name(sortie, registry, private):
    name = registry.add(IMAGE)
    private.add(IMAGE, "cache/lab/net:1")
    mirrors = [f"http://{private.host}/cache/"]
    configure(sortie, registries={registry.host: {"mirrors": mirrors}, private.host: LOGIN})

    assert pull(sortie, name)["name"] == f"{name}@{IMAGE.digest}"
    assert registry.requests == []


def test_the_spellings_of_a_name_on_docker_hub_are_one(sortie, registry):
    registry.add(IMAGE, "library/net:latest")
    configure(sortie, registries={"docker.io": {"mirrors": [registry.host]}})

    for name in (
        "net",
        "library/net:latest",
        "docker.io/net",
        "docker://index.docker.io/library/net",
    ):
        pull(sortie, name)

    assert listed(sortie) == {IMAGE.digest: ["net:latest"]}


def test_mirrors_that_fail_are_passed_over_and_named(sortie, new_registry, private, dead_host):
    origin, mirror = new_registry(), new_registry()
    name = origin.add(IMAGE)
    mirror.add(IMAGE, "spoilt/lab/net:1")
    mirror.faults[LAYER.digest] = lambda content: content[::-1]
    mirrors = [dead_host, private.host, f"{mirror.host}/empty", f"{mirror.host}/spoilt"]
    configure(sortie, registries={origin.host: {"mirrors": mirrors} | LOGIN})

    pulled = pull(sortie, name)

    assert pulled["digest"] == IMAGE.digest and origin.downloads(LAYER) == 1
    expected = [f"{dead_host} failed", f"{private.host} refuses", "no such image", "match"]
    assert all(words in said for words, said in zip(expected, pulled["notices"], strict=True))


@pytest.mark.parametrize("wrong", ["no json", "another image"])
def test_a_mirror_that_sends_a_wrong_manifest_is_passed_over(sortie, new_registry, wrong):
    origin, mirror = new_registry(), new_registry()
    name, other = origin.add(IMAGE), Image(layer(file("word", "another")))
    mirror.add(IMAGE)
    mirror.add(other, "lab/net:2")
    sent = b"<html>" if wrong == "no json" else other.manifest.content
    mirror.faults[IMAGE.digest] = lambda content: sent.ljust(len(content))
    configure(sortie, registries={origin.host: {"mirrors": [mirror.host]}})

    assert pull(sortie, f"{name}@{IMAGE.digest}")["digest"] == IMAGE.digest


def test_when_all_places_fail_each_is_named(sortie, registry, dead_host):
    configure(sortie, registries={dead_host: {"mirrors": [registry.host]}})

    said = refusal(sortie, f"{dead_host}/lab/net:1")

    assert f"the mirror {registry.host} has no such image" in said and f"{dead_host} failed" in said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lab: {}", "not a registry's host"),
        ("lab.test/group: {}", "host alone"),
        ("lab.test: {username: ada}", "go together"),
        ("lab.test: {mirror: other.test}", "mirrors"),
        ("lab.test: {mirrors: [nowhere]}", "not a registry's host"),
        ("lab.test: {insecure: perhaps}", "perhaps"),
    ],
)
def test_a_mistake_in_the_settings_is_named_with_its_line(sortie, text, words):
    sortie.configure(f"registries:\n  {text}\n")

    said = sortie("server", "start", status=1).err

    assert "server.yaml:2" in said and words in said
