"""A command whose request or reply is lost on the way asks again, and that has one effect."""

import contextlib
import socket

import pytest

from api_client import connect
from lossy_relay import LossyRelay

# How the piece that is lost begins.
LOSSES = {"request": b"POST /api/v1/jobs", "reply": b"HTTP/1.1 201"}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_submit_that_is_lost_either_way_runs_one_job(sortie, loss):
    sortie("server", "start")
    home, lost = sortie.base / "relay", []
    home.mkdir(mode=0o700)

    def lose_first(piece):
        if piece.startswith(LOSSES[loss]) and not lost:
            lost.append(piece)
            raise ConnectionResetError
        return piece

    listener = socket.create_server(str(home / "server.sock"), family=socket.AF_UNIX)
    relay = LossyRelay(listener, lambda: connect(sortie.home / "server.sock"), lose_first)
    with contextlib.closing(relay):
        line = f"echo ran | tee -a {sortie.base}/runs"
        result = sortie("run", "--no-code", "-c", line, env={"SORTIE_HOME": str(home)})

    assert lost
    assert result.out == (sortie.base / "runs").read_text() == "ran\n"
    assert sortie("ls", "--all", "-q").out == "1\n"
