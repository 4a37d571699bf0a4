"""Which machines a job gets, at what price, and who has to agree to that."""

import json
import re
import time

import pytest

from cloud_stand_in import KEY_ID, SECRET, Refusal
from containers import READY
from engine import POOL, Submitter, submitter
from harness import wait_until
from terminals import InTerminal

pytestmark = pytest.mark.engines("aliyun", "aws")
on_aliyun = pytest.mark.engines("aliyun")
LARGE = ("--nodes=2", "--gpus=V100:8")


def orders(engine):
    return [call.parameters for call in engine.cloud.calls if call.action == "RunInstances"]


def test_offers_list_what_fits_with_its_price_the_cheapest_first(user, engine):
    offers = user.json("cluster", "offers", "--gpus=V100:8")

    assert [(o["type"], o["price"], o["zone"]) for o in offers[:2]] == [
        (*engine.large, zone) for zone in engine.zones
    ]
    assert {(o["gpus"], o["currency"]) for o in offers} == {(8, engine.currency)}
    assert [o["price"] for o in offers] == sorted(o["price"] for o in offers)
    assert user.json("cluster", "offers", "--gpus=0")[0]["type"] == engine.plain[0]
    spot = user.json(
        "cluster", "offers", "--gpus=V100:8", "--spot", "--max-price", engine.large[1] / 3
    )
    assert spot and all(o["spot"] and o["price"] <= engine.large[1] / 3 for o in spot)
    # Neither a part of a card, nor one that the image has no driver for.
    assert "1 NVIDIA T4 " in user("cluster", "offers").out.splitlines()[1]
    assert not any(call.changes for call in engine.cloud.calls)


def test_nothing_is_rented_until_the_price_and_the_most_it_can_cost_are_agreed_to(user, engine):
    quote = user.json("run", "--dry-run", *LARGE, "-c", "true")["quote"]

    refused = user("run", *LARGE, "--", "true", status=125)

    assert (quote["type"], quote["hourly"]) == (engine.large[0], 2 * engine.large[1])
    assert quote["most"] == pytest.approx(26 * quote["highest"])
    for figure in ("hourly", "most"):
        assert f"{quote[figure]:.2f} {engine.currency}" in refused.err
    assert "-y" in refused.err
    assert user.json("ls") == [] and not any(call.changes for call in engine.cloud.calls)


def test_four_steps_in_one_command(user, engine):
    script = "echo $SORTIE_GPUS_PER_NODE >$SORTIE_OUTPUT_DIR/gpus; df --output=target . | tail -n 1"

    result = user.run(*LARGE, "-o", "results", "-c", script)

    # Not a moment later, since the laptop may be closed now.
    assert engine.cloud.alive() == []
    assert result.out == "/data\n"
    assert (user.folder / "results/node-1/output/gpus").read_text() == "8\n"
    assert "released" in result.err and "no bucket" in result.err
    (order,) = orders(engine)
    assert (order["InstanceType"], order["ImageId"]) == (engine.large[0], engine.gpu_image)
    assert user.show(1)["time"] == 24 * 3600
    engine.assert_nothing_is_left()
    (cluster,) = user.json("cluster", "ls", "--all")
    assert (cluster["job"], len(cluster["machines"])) == (1, 2)
    assert 0 < cluster["cost"] < 2 * engine.large[1] / 30
    assert re.search(r"machines +2 x .* about", user("show", 1).out)


@on_aliyun
def test_on_a_terminal_it_asks_and_offers_a_bucket(user, engine):
    user.set_pool(bucket_endpoint=engine.s3())
    terminal = InTerminal(user, "run", "--", "echo", "ran")

    for question in (b"Rent these machines?", b"Make a bucket"):
        terminal.expect(question)
        terminal.type(b"y\n")

    assert b"no bucket" not in terminal.expect(b"they cost about")
    assert terminal.status() == 0
    assert user.show(1)["quote"]["has_bucket"]


def test_a_job_moves_on_to_the_next_zone_when_stock_is_out(user, engine):
    engine.cloud.sold_out = {f"{engine.plain[0]}@{engine.zones[0]}"}

    user.run("--", "true")

    assert user.json("cluster", "ls", "--all")[0]["offer"]["zone"] == engine.zones[1]
    assert len({order["ClientToken"] for order in orders(engine)}) == 2
    engine.assert_nothing_is_left()


@on_aliyun
def test_it_moves_on_to_a_dearer_type_but_never_past_the_price_that_was_agreed_to(user, engine):
    second, third = "ecs.gn6v-c10g1.20xlarge", "ecs.gn6e-c12g1.24xlarge"
    engine.cloud.sold_out = {engine.large[0], second}
    job = user.submit("--gpus=V100:8", "--", "true")

    waiting = user.wait_for_reason(job, "no_stock")
    assert (waiting["state"], waiting["quote"]["highest"]) == ("queued", 220)
    engine.cloud.sold_out = {engine.large[0]}

    assert user.finish(job)["state"] == "succeeded"
    kinds = [order["InstanceType"] for order in orders(engine)]
    assert (kinds[-1], third in kinds) == (second, False)
    engine.cloud.sold_out = {engine.large[0], second}
    user.run("--gpus=V100:8", "--max-price=400", "--", "true")
    assert orders(engine)[-1]["InstanceType"] == third


@on_aliyun
def test_what_is_listed_as_sold_out_is_shown_so_and_not_asked_for(user, engine):
    engine.cloud.listed_out = {engine.plain[0]}

    user.run("--", "true")

    assert [order["InstanceType"] for order in orders(engine)] == ["ecs.c7.xlarge"]
    last = user.json("cluster", "offers", "--gpus=0")[-1]
    assert (last["type"], last["stock"]) == (engine.plain[0], "none")


@on_aliyun
@pytest.mark.parametrize(
    ("pool", "flags", "message"),
    [
        ({}, [*LARGE, "--max-price=400"], "costs 420.00 CNY an hour"),
        ({"max_price": 100}, LARGE, "allows 100.00"),
        ({"budget": 10}, [], "10.00 remain of this month's budget"),
        ({}, ["--gpus=H100:1"], "no such machine"),
        ({"types": ["ecs.gn6i*"]}, LARGE, "no such machine"),
        ({"max_machines": 1}, LARGE, "max_machines"),
        ({}, ["--gpus=0.5"], "whole devices"),
        ({}, ["--here"], "do not see"),
        ({}, ["--pool-option=colour=red"], "type, zone and disk"),
        ({}, ["--cluster=dev"], "no cluster 'dev'"),
        ({"endpoint": "http://127.0.0.1:1"}, [], "127.0.0.1:1"),
    ],
)
def test_what_cannot_be_had_is_refused_with_its_cause(user, engine, pool, flags, message):
    user.set_pool(**pool)

    assert message in user.run(*flags, "--", "true", status=125).err
    assert not any(call.changes for call in engine.cloud.calls)


def test_a_wrong_or_missing_key_is_named_and_doctor_says_so(user, engine):
    assert "takes the access key" in user("doctor", status=None).out
    for secret, message in (("wrong", "check the access key"), ("", engine.variables[1])):
        user("server", "stop")
        user.env[engine.variables[1]] = secret

        assert message in user.run("--", "true", status=125).err
        assert message in user("doctor", status=1).out
    assert "no access key" in user("pools").out


def test_keys_and_the_region_come_from_the_files_of_the_providers_tools(user, engine):
    profile = {"name": "lab", "mode": "AK", "region_id": engine.region}
    profile |= {"access_key_id": KEY_ID, "access_key_secret": SECRET}
    files = {
        ".aliyun/config.json": json.dumps({"current": "lab", "profiles": [profile]}),
        ".aws/credentials": "\r\n".join(
            ["[default]", f"aws_access_key_id={KEY_ID}", f"aws_secret_access_key={SECRET}"]
        ),
        ".aws/config": f"[default]\nregion = {engine.region}\n",
    }
    for name, text in files.items():
        (user.base / "user" / name).parent.mkdir(exist_ok=True)
        (user.base / "user" / name).write_text(text)
    for name in engine.variables:
        del user.env[name]
    user.set_pool(region=None)

    assert user.json("cluster", "offers")


@on_aliyun
@pytest.mark.parametrize(
    ("code", "reason"),
    [("InvalidAccountStatus.NotEnoughBalance", "top up"), ("QuotaExceed.ElasticQuota", "quota")],
)
def test_a_refusal_of_the_account_ends_the_job_with_the_providers_words(user, engine, code, reason):
    def refuse(call):
        call.refusal = Refusal(403, code) if call.action == "RunInstances" else None

    engine.cloud.hook = refuse

    result = user.run("--", "true", status=125)

    assert code in result.err and reason in result.err
    engine.assert_nothing_is_left()


@on_aliyun
@pytest.mark.parametrize(
    ("pool", "code"),
    [({"budget": 25}, "waiting_for_budget"), ({"max_machines": 1}, "waiting_for_machines")],
)
def test_a_job_waits_while_others_hold_the_budget_or_the_machines(user, engine, pool, code):
    user.set_pool(**pool)
    first = user.submit("--grace=0s", "-c", READY)
    user.wait_for_log(first, "ready")

    second = user.submit("--", "true")

    user.wait_for_reason(second, code)
    assert len(engine.cloud.made) == 1
    if code == "waiting_for_machines":
        user("update", second, "--time=72h")
    user("stop", first)

    ended = user.finish(second)
    assert ended["state"] == "succeeded"
    assert engine.cloud.history[-1].release_at > time.time() + ended["time"]
    engine.assert_nothing_is_left()


@on_aliyun
def test_a_teams_user_pays_credits_by_the_price_and_has_no_say_over_clusters(user, engine, gate):
    user.set_pool({"mode": "team", "listen": "127.0.0.1:7420"}, credit_rate=7200)
    token = user("admin", "user", "add", "mei").out.strip()
    with submitter(engine, Submitter) as mei:
        mei.env |= {"SORTIE_SERVER": "http://127.0.0.1:7420", "SORTIE_TOKEN": token}
        assert "3600 credits an hour" in mei.run("--", "true", status=125).err
        user("admin", "credits", "grant", "mei", 1000)

        mei.wait_for(mei.submit("-c", f"{gate}; sleep 1"), "running")
        gate.open()
        mei("wait", 1)

        job = mei.show(1)
        assert (job["price"], job["cpus"], job["memory"]) == (3600, None, None)
        assert 2 <= job["cost"] == 1000 - mei.json("credits")["balance"]
        assert "allow_options" in mei.run("--pool-option=disk=9T", "--", "true", status=125).err
        assert "administrator" in mei("cluster", "up", "mine", "-y", status=1).err
        user("cluster", "up", "dev", "-y", "--pool", POOL)
        assert "administrator" in mei.run("--cluster=dev", "--", "true", status=125).err
    user("cluster", "down", "dev", "-y")
    wait_until(lambda: not engine.leftovers())


@on_aliyun
def test_max_cost_agrees_to_no_more_than_itself_for_a_whole_sweep_or_bench(user, engine):
    flags = ("--pool", POOL, "--time=1h", "--sweep=a=1,2")
    most = user.json("run", *flags, "--dry-run", "-c", "true")["quote"]["most"]

    refused = user("run", "-d", *flags, f"--max-cost={most * 1.9:.2f}", "-c", "true", status=125)
    bench = user("bench", "--pool", POOL, "--nodes=2", "--max-cost=0.01", status=1)
    sizes = user.json("bench", "--pool", POOL, "--nodes=2", "--dry-run")

    assert "this rents" in refused.err and "for each size in turn, for at most" in bench.err
    assert [(size["nodes"], size["gpus"]) for size in sizes] == [(1, "1"), (2, "1")]
    assert (user.json("ls"), orders(engine)) == ([], [])
