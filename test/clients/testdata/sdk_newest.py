"""k8s-agent-sandbox 1.0, through its own tunnel to the router. The argument is the runtime: legacy or sandboxd."""

import io
import os
import queue
import sys
import threading

from k8s_agent_sandbox import (
    SandboxClient,
    SandboxdRouterTunnelConnectionConfig,
    SandboxRequestError,
)
from k8s_agent_sandbox.models import PtySize

CONTENT = bytes(range(256)) * 4096


def status_of(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except SandboxRequestError as error:
        return error.status_code
    return None


def common(commands, files):
    assert commands.run("hostname").stdout.strip() == os.environ["SPARE"]
    result = commands.run("""python3 -c 'import sys; print(6 * 7); sys.exit("oops")'""")
    assert (result.stdout, result.stderr, result.exit_code) == ("42\n", "oops\n", 1), result
    assert commands.run("wc -c <<'EOF'\n" + "0123456789abc\n" * 10_000 + "EOF").stdout == "140000\n"
    assert commands.run("sleep 600", command_timeout=1).timed_out

    files.write("in/100% a file.bin", CONTENT)
    files.write("in/streamed", io.BytesIO(CONTENT))
    assert commands.run("cp in/streamed out").exit_code == 0
    files.write("/workspace/full/path", "here")
    assert commands.run("cat /workspace/full/path").stdout == "here" and files.exists("/workspace/full/path")
    assert files.read("/workspace/full/path") == b"here" and commands.run("rm -r full").exit_code == 0
    copy = io.BytesIO()
    assert files.read_to("out", copy) == len(CONTENT) and copy.getvalue() == files.read("in/100% a file.bin") == CONTENT
    entries = [(entry.name, entry.size, entry.type) for entry in files.list("in")]
    assert entries == [("100% a file.bin", len(CONTENT), "file"), ("streamed", len(CONTENT), "file")], entries
    assert files.exists("in") and not files.exists("absent")
    assert status_of(files.read, "absent") == 404


def sandboxd_files(commands, files):
    files.write("/workspace/log", "one ", create_only=True)
    files.write("log", "two", append=True)
    assert status_of(files.write, "log", "again", create_only=True) == 412
    files.mkdir("a/b", parents=True)
    files.copy("log", "a/b/copy")
    assert status_of(files.move, "log", "a/b/copy") == 409
    files.move("log", "a/moved")
    assert commands.run("cat b/copy moved; echo $WORD", cwd="a", env={"WORD": "!"}).stdout == "one twoone two!\n"
    assert status_of(files.delete, "a") == 409
    files.delete("a", recursive=True)
    assert not files.exists("a") and not files.exists("log")


def sandboxd_processes(commands):
    with commands.start("trap 'echo bye >&2; exit 7' TERM; echo ready; sleep 600 & wait") as process:
        events = process.events()
        assert next(events).data == b"ready\n"
        process.signal("SIGTERM")
        *output, end = events
        assert [(event.type, event.data) for event in output] == [("stderr", b"bye\n")] and end.exit_code == 7, (output, end)
    with commands.start("stty size", pty=PtySize(cols=100, rows=30)) as process:
        *output, end = process.events()
        assert b"".join(event.data for event in output) == b"30 100\r\n" and end.exit_code == 0, (output, end)


def sandboxd_watch(sandbox):
    events = queue.Queue()
    watcher = threading.Thread(target=lambda: [events.put(event) for event in sandbox.watcher.watch("in")], daemon=True)
    watcher.start()
    # Nothing says when a watch is in place, so make files until one is seen.
    with sandbox.commands.start("for i in $(seq 600); do touch in/new$i; sleep 0.2; done"):
        event = events.get(timeout=120)
    assert event.path.startswith("in/new"), event
    sandbox.commands.run("until rm -r in; do sleep 0.2; done")
    watcher.join(120)
    assert not watcher.is_alive() and events.queue[-1].type == "error", events.queue


sandboxd = sys.argv[1] == "sandboxd"
client = SandboxClient(connection_config=SandboxdRouterTunnelConnectionConfig()) if sandboxd else SandboxClient()
sandbox = client.create_sandbox(warmpool="python-sandbox-pool", namespace=os.environ["NAMESPACE"])
try:
    common(sandbox.commands, sandbox.files)
    if sandboxd:
        assert sandbox.health().status == "ok" and "PATH" not in sandbox.metadata().env
        sandboxd_files(sandbox.commands, sandbox.files)
        sandboxd_processes(sandbox.commands)
        sandboxd_watch(sandbox)
finally:
    sandbox.terminate()

print("done")
