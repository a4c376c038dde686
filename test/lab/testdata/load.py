"""Appends unique lines in a sandbox, through the router's Service, until /tmp/stop exists. Nothing is retried."""
import http.client
import json
import os
import threading
import time
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
HEADERS = {
    "Authorization": "Bearer " + (ACCOUNT / "token").read_text(),
    "X-Sandbox-Namespace": (ACCOUNT / "namespace").read_text(),
    "X-Sandbox-ID": os.environ["SANDBOX"],
}
STOP = Path("/tmp/stop")
sent, failures = [], []


def connect():
    return http.client.HTTPConnection("sandbox-router-svc.agent-sandbox-system", 8080, timeout=120)


def execute(connection, command):
    connection.request("POST", "/execute", json.dumps({"command": command}), HEADERS)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200 or json.loads(body)["exit_code"] != 0:
        raise OSError(f"{response.status} {body}")
    return json.loads(body)["stdout"]


def work(worker, keep_alive):
    connection = connect()
    for n in range(3000):
        if STOP.exists():
            return
        line = f"{worker}-{n}"
        sent.append(line)
        try:
            # The pause keeps the request open after its effect, which is when a retry would repeat it.
            execute(connection, f"echo {line} >>lines; sleep 0.3")
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"{time.strftime('%T')} {line}: {error!r}")
            connection.close()
            time.sleep(0.3)
        if not keep_alive:
            connection.close()


def await_access():
    """A new role and a new pod's network rules take a moment."""
    for _ in range(120):
        try:
            return execute(connect(), "true")
        except OSError:
            time.sleep(1)
    execute(connect(), "true")


await_access()
workers = [threading.Thread(target=work, args=(n, n % 2 == 0)) for n in range(4)]
for thread in workers:
    thread.start()
Path("/tmp/started").touch()
for thread in workers:
    thread.join()
written = execute(connect(), "cat lines").split()
print(json.dumps({"Sent": sent, "Failures": failures, "Written": written, "Stopped": STOP.exists()}))
