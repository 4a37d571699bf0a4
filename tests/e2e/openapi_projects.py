"""Exercises of the operations on projects, their repositories, secrets and credits."""

from functools import partial

from openapi_exercises import Exercises, as_team, new_user
from repositories import NOTHING, push_request

exercises = Exercises()


def with_project(api, **settings):
    api.request("POST", "/projects", {"name": "vision"} | settings, status=201)
    return api


def pushed(api):
    """The commit that the project has on its branch main."""
    commit, request = push_request(api.sortie)
    reply = with_project(api).request(
        "POST", "/git/vision.git/git-receive-pack", request, status=200
    )
    assert b"ok refs/heads/main" in reply.body
    return commit


@exercises("listProjects")
def list_projects(api):
    first = with_project(api).get("/projects", limit=1)
    last = api.get("/projects", cursor=first["next"])
    assert sorted(each["personal"] for each in first["projects"] + last["projects"]) == [0, 1]
    api.request("GET", "/projects", status=400, limit=0)


@exercises("createProject")
def create_project(api):
    with_project(api, description="Sight", is_public=True)
    api.request("POST", "/projects", {"name": "vision"}, status=409)


@exercises("getProject")
def get_project(api):
    as_team(api, webhooks={"hosts": ["127.0.0.1:1"]})
    assert with_project(api).get("/projects/vision")["webhook_key"]
    api.request("GET", "/projects/speech", status=404)


@exercises("updateProject")
def update_project(api):
    reply = with_project(api).request("PATCH", "/projects/vision", {"is_public": True}, status=200)
    assert reply.json()["is_public"]
    api.request("PATCH", "/projects/vision", {"name": "other"}, status=400)


@exercises("removeProject")
def remove_project(api):
    with_project(api).request("DELETE", "/projects/vision", status=204)
    api.request("DELETE", "/projects/vision", status=404)


@exercises("forkProject")
def fork_project(api):
    fork = partial(with_project(api).operate, "/projects/vision/forks", {"name": "mine"})
    assert fork()["result"]["forked_from"] == "vision"
    assert fork()["problem"]["status"] == 409
    api.request("POST", "/projects/speech/forks", {}, status=404)


@exercises("setMember")
def set_member(api):
    new_user(with_project(as_team(api)))
    api.request("PUT", "/projects/vision/members/mei", {"role": "viewer"}, status=204)
    api.request("PUT", "/projects/vision/members/raj", {}, status=404)


@exercises("removeMember")
def remove_member(api):
    new_user(with_project(as_team(api)))
    api.request("PUT", "/projects/vision/members/mei", {}, status=204)
    api.request("DELETE", "/projects/vision/members/mei", status=204)
    api.request("DELETE", "/projects/mei/members/mei", status=409)


@exercises("listSecrets")
def list_secrets(api):
    api.request("PUT", "/secrets/KEY", {"value": "hidden"}, status=200)
    assert [secret["name"] for secret in api.get("/secrets")["secrets"]] == ["KEY"]
    api.request("GET", "/secrets", status=404, project="speech")


@exercises("setSecret")
def set_secret(api):
    with_project(api).request("PUT", "/secrets/KEY", {"value": "a"}, status=200, project="vision")
    api.request("PUT", "/secrets/KEY", {"value": " "}, status=400)


@exercises("removeSecret")
def remove_secret(api):
    api.request("PUT", "/secrets/KEY", {"value": "hidden"}, status=200)
    api.request("DELETE", "/secrets/KEY", status=204)
    api.request("DELETE", "/secrets/KEY", status=404)


def link(kind, api):
    with_project(api, is_public=True).sortie.write("data/a")
    api.sortie(kind, "add", "set", "data", "--project", "vision")
    original = {"project": "vision", "name": "set"}
    assert api.request("PUT", f"/{kind}s/mine/link", original, status=200).json()["version"] == 1
    api.request("PUT", f"/{kind}s/mine/link", original | {"name": "other"}, status=404)


exercises("linkDataset")(partial(link, "dataset"))
exercises("linkModel")(partial(link, "model"))


@exercises("gitAdvertise")
def git_advertise(api):
    commit, path = pushed(api), "/git/vision.git/info/refs"
    for service in "git-upload-pack", "git-receive-pack":
        assert commit.encode() in api.request("GET", path, status=200, service=service).body
    api.request("GET", path, status=400)


@exercises("gitFetch")
def git_fetch(api):
    request = f"0032want {pushed(api)}\n00000009done\n".encode()
    reply = api.request("POST", "/git/vision.git/git-upload-pack", request, status=200)
    assert b"PACK" in reply.body
    api.request("POST", "/git/speech.git/git-upload-pack", NOTHING, status=404)


@exercises("gitPush")
def git_push(api):
    pushed(api)
    api.request("POST", "/git/speech.git/git-receive-pack", NOTHING, status=404)


@exercises("checkOut")
def check_out(api):
    commit = pushed(api)
    done = api.operate("/checkouts", {"ref": "main"}, project="vision", lease="one")["result"]
    assert done["git"]["commit"] == commit
    assert api.operate("/checkouts", {"ref": "other"}, project="vision")["problem"]["status"] == 404
    api.request("POST", "/checkouts", {"ref": 1}, status=400)


def grant(api, amount, status=200):
    body = {"amount": amount, "note": "Welcome"}
    return api.request("POST", "/projects/mei/grants", body, status=status).json()


@exercises("grantCredits")
def grant_credits(api):
    new_user(as_team(api))
    assert grant(api, 1.5)["balance"] == 1.5
    grant(api, -2, status=409)


@exercises("getCredits")
def get_credits(api):
    new_user(as_team(api))
    grant(api, 3)
    assert api.get("/credits", project="mei")["available"] == 3
    api.request("GET", "/credits", status=404, project="raj")


@exercises("getStatement")
def get_statement(api):
    new_user(as_team(api))
    grant(api, 1)
    grant(api, 2)
    first = api.get("/credits/statement", project="mei", limit=1)
    last = api.get("/credits/statement", project="mei", cursor=first["next"])
    assert [entry["amount"] for entry in first["entries"] + last["entries"]] == [2, 1]
    api.request("GET", "/credits/statement", status=400, limit=0)


@exercises("exportUsage")
def export_usage(api):
    as_team(api).wait(api.submit(command=["true"]))
    assert [row["jobs"] for row in api.get("/credits/usage")["usage"]] == [1]
    assert api.request("GET", "/credits/usage", status=200, format="csv").body.startswith(b"user,")
    api.request("GET", "/credits/usage", status=400, to="tomorrow")
