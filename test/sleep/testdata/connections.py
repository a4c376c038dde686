"""Holds TCP sockets in several states, and says what has become of them once /tmp/woken exists."""

import os
import select
import socket
import time
from pathlib import Path

CANARY_PORT = 61999
egress, check_port = os.environ["PADDOCK_EGRESS"].rsplit(":", 1)


def dial_the_canary() -> socket.socket:
    attempt = socket.socket()
    attempt.setblocking(False)
    attempt.connect_ex((egress, CANARY_PORT))
    return attempt


def has_ended(connection: socket.socket) -> bool:
    return bool(select.select([connection], [], [], 30)[0])


# The proxy keeps an idle connection for longer than the check port does.
established = socket.create_connection((egress, int(os.environ["HTTP_PROXY"].rsplit(":", 1)[1])))
socket.create_connection((egress, int(check_port))).close()
# The node sends only a few rejections a second, so most of these stay in their handshake.
opening = [dial_the_canary() for _ in range(100)]
listener = socket.create_server(("127.0.0.1", 0))
near = socket.create_connection(listener.getsockname())
far, _ = listener.accept()
Path("/tmp/ready").touch()

while not Path("/tmp/woken").exists():
    time.sleep(0.1)
near.sendall(b"kept")
print("loopback:", far.recv(4).decode(), "outside ended:", all(map(has_ended, [established, *opening])), flush=True)
for connection in [established, *opening]:
    connection.close()
Path("/tmp/done").touch()
