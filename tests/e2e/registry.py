"""Debian's docker-registry, behind a front on loopback that counts requests and can fail them."""

import contextlib
import http.client
import http.server
import json
import socket
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

from api_client import connect
from harness import PATIENCE, wait_until

USER, PASSWORD = "ada", "s3cret: with 空格"


@contextlib.contextmanager
def refusing_host():
    """HOST:PORT of a port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


class Front(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client tries TLS first, which has no line for a server of HTTP to read.
        with contextlib.suppress(OSError):
            if self.rfile.peek(1)[:1] == b"\x16":
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            else:
                super().handle()

    def relay(self):
        registry = self.server.registry
        registry.requests.append((self.command, self.path))
        given = self.body()
        asked = {name: ", ".join(self.headers.get_all(name)) for name in self.headers}
        status, headers, body = registry.ask(self.command, self.path, given, asked)
        fault = registry.faults.get(self.path.rpartition("/")[2])
        sent = fault(body) if fault and self.command == "GET" else body
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("transfer-encoding", "content-length") or not body:
                self.send_header(name, value)
        if body:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(sent)
        self.close_connection |= len(sent) != len(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        del self.headers["Transfer-Encoding"]
        pieces = []
        while piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            pieces.append(piece)
        return b"".join(pieces)

    def log_message(self, *_):
        pass


class Registry:
    """A private one wants USER and PASSWORD. A secure one has its authority in `certificates`.

    `faults` has functions by a blob's digest, which turn its bytes into those that are sent.
    """

    def __init__(self, base, private=False, secure=False):
        self.folder = Path(tempfile.mkdtemp(prefix="registry-", dir=base))
        self.requests, self.faults = [], {}
        self._holds = []
        self._start(private)
        self._front = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front)
        self._front.registry = self
        self.host = f"127.0.0.1:{self._front.server_port}"
        if secure:
            self._secure()
        threading.Thread(target=self._front.serve_forever, args=[0.01]).start()

    def _start(self, private):
        settings = {
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(self.folder)}},
            "http": {"net": "unix", "addr": str(self.folder / "socket"), "relativeurls": True},
        }
        if private:
            users = self.folder / "users"
            subprocess.run(["htpasswd", "-bcBC4", users, USER, PASSWORD], check=True)
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(users)}}
        (self.folder / "config.yml").write_text(json.dumps(settings))
        self._process = subprocess.Popen(
            ["docker-registry", "serve", self.folder / "config.yml"], stderr=subprocess.DEVNULL
        )
        wait_until(self._listens, "the registry")

    def _listens(self):
        with contextlib.suppress(OSError), connect(self.folder / "socket"):
            return True
        return False

    def _secure(self):
        self.certificates = self.folder / "certificates"
        self.certificates.mkdir()
        pair = self.certificates / "ca.crt", self.folder / "key"
        line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pair[0], "-keyout", pair[1]]
        subprocess.run([*line.split(), *more], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pair)
        self._front.socket = context.wrap_socket(self._front.socket, server_side=True)

    def ask(self, method, path, body, headers):
        connection = http.client.HTTPConnection(self.host)
        with connect(self.folder / "socket") as connection.sock:
            connection.request(method, path, body, headers)
            with connection.getresponse() as reply:
                return reply.status, reply.getheaders(), reply.read()

    def add(self, image, name="lab/net:1", *flags):
        """Takes an Image or an Index, and flags of `skopeo copy`. Returns the name for --image."""
        source = image.save(self.folder / "layout")
        access = ["--dest-tls-verify=false", f"--dest-creds={USER}:{PASSWORD}"]
        flags = flags or ["--preserve-digests"]
        copy = ["skopeo", "copy", "--quiet", "--all", *access, *flags, source]
        subprocess.run([*copy, f"docker://{self.host}/{name}"], check=True, timeout=PATIENCE)
        self.requests.clear()
        return f"{self.host}/{name}"

    def downloads(self, blob):
        return sum(m == "GET" and path.endswith(blob.digest) for m, path in self.requests)

    def hold(self, blob):
        """The blob is sent only once the returned event is set."""
        self._holds.append(release := threading.Event())
        self.faults[blob.digest] = lambda content: release.wait() and content
        return release

    def close(self):
        for release in self._holds:
            release.set()
        self._front.shutdown()
        self._front.server_close()
        self._process.kill()
        self._process.wait()
