"""A team's server imports from S3 only what the administrator allows, and only with its own key."""

import contextlib

import pytest

from s3_proxy import Proxy
from s3_service import KEY_VARIABLES, s3_settings
from store_files import dataset


@pytest.fixture
def team(new_team, bucket, proxy):
    bucket.fill({"open/set/a": b"open", "open-not/a": b"private", "private/a": b"private"})
    return new_team(s3=s3_settings(proxy), isolation={"allow": [f"{bucket.address}/open"]})


def test_a_user_imports_from_beneath_an_allowed_prefix(team, bucket):
    mei = team.user("mei")

    mei("dataset", "add", "data", f"{bucket.address}/open/set")

    assert dataset(mei, "data") == {"a": b"open"}


def test_any_other_address_is_refused_without_a_request(team, bucket, proxy):
    mei = team.user("mei")

    for rest in ("", "/private", "/open-not", "/open/../private", "-other/open"):
        result = mei("dataset", "add", "data", bucket.address + rest, status=1)
        assert f"it allows {bucket.address}/open" in result.err, rest

    assert proxy.requests == []
    assert mei.json("dataset", "ls") == []


def test_a_users_variables_do_not_send_the_server_elsewhere(team, minio, bucket, proxy):
    with contextlib.closing(Proxy(minio, bucket)) as elsewhere:
        variables = KEY_VARIABLES | {"AWS_ENDPOINT_URL": elsewhere.endpoint}

        team.user("mei")("dataset", "add", "data", f"{bucket.address}/open", env=variables)

        assert (elsewhere.requests, bool(proxy.requests)) == ([], True)


def test_an_administrator_imports_from_anywhere(team, bucket):
    team.admin("dataset", "add", "data", f"{bucket.address}/private")

    assert dataset(team.admin, "data") == {"a": b"private"}
