"""Signing in and up from the command line, and the ways of trusting a team's server."""

import contextlib
import hashlib
import http.client
import http.server
import ssl
import subprocess
import sys
import threading

import pytest

from harness import PATIENCE
from mail_sink import MailSink
from namespaces import Namespaces

PASSWORD = "correct horse battery"


@pytest.fixture
def laptop(team):
    team.user("mei", password=PASSWORD)
    return team.visitor("laptop")


@pytest.fixture
def sink(team):
    with contextlib.closing(MailSink()) as sink:
        team.restart(mail=sink.settings, sign_up={"domains": ["example.edu"]})
        yield sink


def login(laptop, url, *flags, password=PASSWORD, **options):
    return laptop("login", url, "--user", "mei", *flags, typed=[password], **options)


def secure_url(team):
    return team.url.replace("http:", "https:")


def fingerprint_of(team):
    shown = ssl.get_server_certificate(("127.0.0.1", team.port))
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(shown)).hexdigest()


def make_certificate(folder, name="IP:127.0.0.1"):
    files = {"certificate": folder / "certificate.pem", "key": folder / "key.pem"}
    line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab"
    line += f" -addext subjectAltName={name} -out {files['certificate']} -keyout {files['key']}"
    subprocess.run(line.split(), check=True, capture_output=True, timeout=PATIENCE)
    return files


def sign_up(team, user="raj", email="raj@example.edu", password=PASSWORD):
    asked = {"user": user, "email": email, "password": password}
    return team.stranger.request("POST", "/sign-ups", asked)


def confirm(team, code):
    answer = {"email": "raj@example.edu", "code": code, "password": PASSWORD}
    return team.stranger.request("POST", "/sign-ups/confirm", answer)


def test_after_login_commands_go_to_the_team_and_after_logout_the_token_is_void(team, laptop):
    assert "wrong" in login(laptop, team.url, password="a guess", status=1).err
    login(laptop, team.url)

    assert laptop.json("whoami")["name"] == "mei"
    kept = laptop.home / "servers.json"
    assert kept.stat().st_mode & 0o077 == 0 and PASSWORD not in kept.read_text()
    assert not (laptop.home / "server.sock").exists()
    laptop("logout")
    assert [each["name"] for each in team.users[0].json("token", "ls")] == ["first"]
    assert "sortie_" not in kept.read_text()
    assert "not signed in" in laptop("logout", status=1).err


def test_use_chooses_the_server_and_a_flag_or_a_variable_goes_first(team, laptop):
    laptop("login", team.url, "--as", "lab", "--token", "-", typed=[team.users[0].token])
    laptop("use", "personal")

    assert laptop.json("whoami")["name"] != "mei"
    assert laptop.json("whoami", "--server", "lab")["name"] == "mei"
    assert laptop.json("whoami", env={"SORTIE_SERVER": "lab"})["name"] == "mei"
    laptop("use", "other", status=1)
    assert [each["name"] for each in laptop.json("use", "lab") if each["current"]] == ["lab"]
    assert laptop.json("whoami")["name"] == "mei"


def test_a_wrong_token_is_not_remembered(team, laptop):
    assert "not valid" in laptop("login", team.url, "--token", "sortie_0", status=1).err
    assert [each["name"] for each in laptop.json("use")] == ["personal"]


def test_the_servers_own_certificate_is_trusted_by_its_fingerprint_and_kept(team, laptop):
    url, fingerprint = secure_url(team), fingerprint_of(team)
    assert fingerprint in team.admin("server", "status").out

    unasked = login(laptop, url, status=None)
    assert unasked.returncode != 0 and fingerprint in unasked.err
    assert fingerprint in login(laptop, url, "--fingerprint", "0" * 64, status=1).err
    assert "signIn" not in team.admin("admin", "audit").out
    login(laptop, url, "--fingerprint", fingerprint)
    team.restart()

    assert laptop.json("whoami")["name"] == "mei"
    assert (team.admin.home / "tls.pem").stat().st_mode & 0o077 == 0


def test_a_changed_certificate_gets_no_token_until_it_is_trusted_again(team, laptop):
    login(laptop, secure_url(team), "--yes")
    team.restart(tls=make_certificate(team.admin.base))

    assert "not the one that you trusted" in laptop("whoami", status=1).err
    assert "has changed" in login(laptop, secure_url(team), status=None).err
    login(laptop, secure_url(team), "--fingerprint", fingerprint_of(team))
    assert laptop.json("whoami")["name"] == "mei"


def test_a_script_gives_the_fingerprint_in_a_variable(team):
    mei = team.user("mei")
    mei.env["SORTIE_SERVER"] = secure_url(team)

    assert "not trusted" in mei("whoami", status=1).err
    assert mei.json("whoami", env={"SORTIE_FINGERPRINT": fingerprint_of(team)})["name"] == "mei"


@pytest.mark.parametrize(("name", "status"), [("IP:127.0.0.1", 0), ("DNS:other.invalid", 1)])
def test_a_given_certificate_needs_no_fingerprint_if_it_is_vouched_for_that_host(
    team, name, status
):
    mei, files = team.user("mei"), make_certificate(team.admin.base, name)
    team.restart(tls=files)
    mei.env |= {"SORTIE_SERVER": secure_url(team), "SSL_CERT_FILE": str(files["certificate"])}

    assert ("not trusted" in mei("whoami", status=status).err) == bool(status)


def test_a_certificate_that_cannot_be_read_keeps_the_server_from_starting(team):
    files = make_certificate(team.admin.base)
    files["key"].write_text("no key")

    with pytest.raises(AssertionError, match=r"key\.pem"):
        team.restart(tls=files)


def test_beyond_loopback_neither_side_speaks_plain_http(sortie, root):
    with contextlib.closing(Namespaces("net")) as inside, contextlib.closing(sortie):
        inside.run("ip link set lo up; ip address add 192.0.2.1/32 dev lo")
        sortie.prefix = inside.prefix(sortie.folder)
        sortie.configure("{mode: team, listen: '192.0.2.1:7420'}")
        token = sortie("admin", "user", "add", "mei").out.strip()
        ask = "import urllib.request; urllib.request.urlopen('http://192.0.2.1:7420/healthz')"
        line = [*sortie.prefix, sys.executable, "-c", ask]

        plain = subprocess.run(line, env=sortie.env, capture_output=True, timeout=PATIENCE)

        assert b"HTTP Error 403" in plain.stderr
        refusal = sortie("login", "http://192.0.2.1:7420", "--token", token, status=1)
        assert "in the clear" in refusal.err
        sortie("login", "https://192.0.2.1:7420", "--token", token, "--yes")
        assert sortie.json("whoami")["name"] == "mei"
        sortie("use", "personal")


class Front(http.server.BaseHTTPRequestHandler):
    """A proxy that serves the team's server under /gpu."""

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = dict(self.headers) | {"X-Forwarded-For": "192.0.2.7"}
        with contextlib.closing(http.client.HTTPConnection(*self.server.behind)) as link:
            link.request(self.command, self.path.split("/gpu", 1)[1], body, headers)
            reply = link.getresponse()
            content = reply.read()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.headers["Content-Type"])
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = forward


def test_a_proxy_may_end_tls_and_serve_it_under_a_path(team, laptop):
    team.restart(proxies=["127.0.0.1"])
    files, context = make_certificate(team.admin.base), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files["certificate"], files["key"])
    laptop.env["SSL_CERT_FILE"] = str(files["certificate"])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        front.behind = ("127.0.0.1", team.port)
        front.socket = context.wrap_socket(front.socket, server_side=True)
        threading.Thread(target=front.serve_forever, args=[0.01], daemon=True).start()
        login(laptop, f"https://127.0.0.1:{front.server_port}/gpu/")
        assert laptop.json("whoami")["name"] == "mei"
        front.shutdown()

    latest = team.api.get("/audit")["entries"][0]
    assert (latest["action"], latest["address"]) == ("signIn", "192.0.2.7")


def test_the_mailed_code_makes_the_account_once(team, sink):
    laptop = team.visitor("laptop")
    words = ("signup", team.url, "--email", "raj@example.edu")
    laptop(*words, "--user", "raj", typed=[PASSWORD])
    code = sink.next_code()
    team.api.request("GET", "/users/raj", status=404)

    assert "wrong" in laptop(*words, "--code", "1", typed=[PASSWORD], status=1).err
    laptop(*words, "--code", code, typed=[PASSWORD])

    me = laptop.json("whoami")
    assert (me["name"], me["email"], me["admin"]) == ("raj", "raj@example.edu", False)
    team.stranger.request("POST", "/sessions", {"user": "raj", "password": PASSWORD}, status=201)
    confirm(team, code).problem(401)


def test_sign_up_is_closed_unless_it_is_configured(team):
    assert "no sign-ups" in sign_up(team).problem(403)["detail"]


def test_only_plain_addresses_of_the_allowed_domains_get_mail(team, sink):
    for email in "raj@example.com", "raj@notexample.edu", "raj@example.edu.example.com":
        sign_up(team, email=email).problem(403)
    for email in "raj+2@example.edu", "a@example.com,raj@example.edu", "a\r\nBcc: b@example.edu":
        sign_up(team, email=email).problem(400)

    assert sign_up(team).status == 204
    recipients, mail = sink.next()
    assert (recipients, mail["To"]) == (["raj@example.edu"], "raj@example.edu")
    assert "gpu@example.edu" in mail["From"] and PASSWORD not in mail.as_string()


def test_a_code_is_void_after_five_wrong_ones_and_when_a_newer_one_was_sent(team, sink):
    sign_up(team)
    old = sink.next_code()
    for _ in range(5):
        confirm(team, "0").problem(401)
    confirm(team, old).problem(401)
    sign_up(team)
    new = sink.next_code()

    confirm(team, old).problem(401)
    assert confirm(team, new).status == 201


def test_someone_elses_sign_up_cannot_put_their_password_on_the_account(team, sink):
    sign_up(team)
    sink.next()
    sign_up(team, password="someone else's")

    confirm(team, sink.next_code()).problem(401)

    team.api.request("GET", "/users/raj", status=404)


def test_only_its_owner_learns_that_an_address_has_an_account(team, sink):
    team.user("mei", email="mei@example.edu")

    assert sign_up(team, "other", "mei@example.edu").status == 204

    text = sink.next()[1].get_content()
    assert "the account mei" in text and "code" not in text


def test_sign_ups_are_limited_by_mail_address_and_by_origin(team, sink):
    assert [sign_up(team).status for _ in range(4)] == [204, 204, 204, 429]
    assert sign_up(team, "mei", "mei@example.edu").status == 204

    assert 429 in [sign_up(team, email=f"{n}@example.com").status for n in range(70)]
    sign_up(team, "ana", "ana@example.edu").problem(429)
