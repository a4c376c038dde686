"""Runs every public method of a sandbox in E2B's Python SDK, with the sync client and the async one."""

import contextlib
import hashlib
import io
import os
import random
import sys
import threading
import time
import uuid
from datetime import UTC, datetime

import e2b
import httpx
import pytest
from spy import Spy, on_loop, public_methods, report

UNSUPPORTED = {
    "Sandbox.get_mcp_url": "E2B's MCP gateway is not served",
    "Sandbox.get_mcp_token": "E2B's MCP gateway is not served",
}


@pytest.fixture(scope="module")
def shared(flavour):
    """One sandbox for the tests that leave it as they found it."""
    create = e2b.Sandbox.create if flavour == "sync" else lambda **opts: on_loop(e2b.AsyncSandbox.create, **opts)
    sandbox = create(timeout=1800, envs={"GREETING": "hello there"})
    yield sandbox
    e2b.Sandbox.kill(sandbox.sandbox_id)


@pytest.fixture
def sdk(flavour, called):
    return Spy(e2b.Sandbox if flavour == "sync" else e2b.AsyncSandbox, called)


@pytest.fixture
def folder(box):
    return out(box, "mktemp -d")


def out(box, command, **opts):
    return box.commands.run(command, **opts).stdout.strip()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)


def seconds_left(box):
    return (box.get_info().end_at - datetime.now(UTC)).total_seconds()


def pages(paginator):
    result = []
    while paginator.has_next:
        result.append(paginator.next_items())
    return result


def test_create_and_kill(sdk, own):
    key = str(uuid.uuid4())
    options = {"timeout": 600, "metadata": {"chat": "a b&c=d"}, "envs": {"A": "it's $1"}, "idempotency_key": key}
    box = own(sdk.create(**options))
    assert own(sdk.create(**options)).sandbox_id == box.sandbox_id
    assert box.is_running()
    assert out(box, 'echo "$A/$GREETING"') == "it's $1/"
    info = sdk.get_info(box.sandbox_id)
    assert (info.sandbox_id, info.state, info.metadata) == (box.sandbox_id, "running", {"chat": "a b&c=d"})
    assert info.cpu_count >= 1 and info.memory_mb >= 64
    assert 400 < seconds_left(box) <= 602
    box.set_timeout(3000)
    assert 2800 < seconds_left(box) <= 3002
    assert out(sdk.connect(box.sandbox_id, timeout=60), "echo $A") == "it's $1"
    assert seconds_left(box) > 2700

    assert box.kill() is True
    assert box.kill() is False
    eventually(lambda: not box.is_running())
    with pytest.raises(e2b.SandboxNotFoundException):
        box.get_info()
    with pytest.raises(e2b.SandboxNotFoundException):
        sdk.connect(box.sandbox_id)


def test_timeout_kills(sdk, own):
    box = own(sdk.create())
    box.set_timeout(1)
    eventually(lambda: not box.is_running())
    eventually(lambda: box.sandbox_id not in [info.sandbox_id for page in pages(sdk.list()) for info in page])


def test_list(sdk, own, box):
    group = {"group": f"{uuid.uuid4()} &=%"}
    ids = [own(sdk.create(metadata=group)).sandbox_id for _ in range(2)]
    found = pages(sdk.list(e2b.SandboxQuery(metadata=group), limit=1))
    assert sorted([info.sandbox_id for info in page] for page in found) == sorted([id] for id in ids)
    assert pages(sdk.list(e2b.SandboxQuery(metadata=group, state=[e2b.SandboxState.PAUSED]))) == [[]]
    assert {box.sandbox_id, *ids} <= {info.sandbox_id for page in pages(sdk.list()) for info in page}


def test_pause_and_resume(sdk, own):
    box = own(sdk.create(envs={"A": "kept"}))
    box.files.write("note", "before")
    pid = box.commands.run("sleep 600", background=True).pid
    assert box.pause() is True
    assert box.pause() is False
    assert box.get_info().state == "paused"
    assert not box.is_running()
    with pytest.raises(e2b.SandboxException, match="501"):
        box.connect(on_resume="reboot")
    box.set_paused_retention(7200)
    assert 7000 < (box.get_info().paused_expires_at - datetime.now(UTC)).total_seconds() <= 7202
    box.set_paused_retention(None)
    assert box.get_info().paused_expires_at is None
    box.connect()
    assert box.get_info().state == "running"
    assert out(box, "cat note; echo $A") == "beforekept"
    assert pid in [process.pid for process in box.commands.list()]

    assert box.beta_pause(keep_memory=False) is True
    box = sdk.connect(box.sandbox_id)
    assert out(box, "cat note; echo $A") == "beforekept"
    # Unlike E2B, Paddock keeps memory wherever it can.
    assert pid in [process.pid for process in box.commands.list()]


def test_automatic_pause_and_resume(sdk, own):
    box = own(sdk.create(lifecycle={"on_timeout": "pause", "auto_resume": True}))
    box.files.write("note", "before")
    box.set_timeout(1)
    eventually(lambda: box.get_info().state == "paused")
    assert box.files.read("note") == "before"
    eventually(lambda: box.get_info().state == "running")


def test_fork(sdk, own):
    box = own(sdk.create(envs={"A": "inherited"}))
    box.files.write("note", "original")
    [fork] = box.fork(count=1)
    assert own(fork).sandbox_id != box.sandbox_id
    assert out(fork, "cat note; echo $A; echo fork >note") == "originalinherited"
    assert box.files.read("note") == "original"


def test_snapshots(sdk, own):
    box = own(sdk.create())
    box.files.write("note", "saved")
    snapshot = box.create_snapshot().snapshot_id
    box.files.write("note", "later")
    assert [info.snapshot_id for page in pages(box.list_snapshots()) for info in page] == [snapshot]
    box.kill()
    assert own(sdk.create(snapshot)).files.read("note") == "saved"
    assert sdk.delete_snapshot(snapshot) is True
    eventually(lambda: snapshot not in [info.snapshot_id for page in pages(sdk.list_snapshots()) for info in page])
    assert sdk.delete_snapshot(snapshot) is False


def test_metrics(box):
    metrics = box.get_metrics()[-1]
    assert 0 < metrics.mem_used < metrics.mem_total
    assert 0 <= metrics.disk_used < metrics.disk_total
    assert metrics.cpu_count >= 1 and metrics.cpu_used_pct >= 0


def test_signed_links(box, folder):
    path = f"{folder}/a b+c.txt"
    assert httpx.post(box.upload_url(path), files={"file": b"by link"}).is_success
    assert httpx.get(box.download_url(path, use_signature_expiration=300)).text == "by link"
    assert httpx.get(box.download_url(path, use_signature_expiration=-60)).status_code in (401, 403)
    assert httpx.get(box.download_url(path).replace("c.txt", "d.txt")).status_code in (401, 403)


def test_run(box, folder):
    stdout, stderr = [], []
    result = box.commands.run(
        "echo $GREETING $B é; pwd >&2", envs={"B": "b"}, cwd=folder, on_stdout=stdout.append, on_stderr=stderr.append
    )
    assert (result.exit_code, result.stdout, result.stderr) == (0, "hello there b é\n", folder + "\n")
    assert ("".join(stdout), "".join(stderr)) == (result.stdout, result.stderr)
    assert out(box, "seq 200000").split() == [str(n + 1) for n in range(200000)]
    with pytest.raises(e2b.CommandExitException) as failure:
        box.commands.run("echo no >&2; exit 7")
    assert (failure.value.exit_code, failure.value.stderr) == (7, "no\n")
    with pytest.raises(e2b.TimeoutException):
        box.commands.run("sleep 60", timeout=1)
    with pytest.raises(e2b.InvalidArgumentException, match="missing"):
        box.commands.run("true", cwd="/missing")


def test_background(box):
    first, second = (box.commands.run(f"sleep 60{n}", background=True) for n in range(2))
    listed = {process.pid: process.args[-1] for process in box.commands.list()}
    assert (listed[first.pid], listed[second.pid]) == ("sleep 600", "sleep 601")
    assert box.commands.kill(first.pid) is True
    assert second.kill() is True
    for handle in first, second:
        with pytest.raises(e2b.CommandExitException):
            handle.wait()
    assert box.commands.kill(first.pid) is False


def test_stdin_and_reconnect(box):
    first = box.commands.run("sort", background=True, stdin=True)
    first.send_stdin("b\n")
    first.disconnect()
    box.commands.send_stdin(first.pid, b"a\n")
    again = box.commands.connect(first.pid)
    box.commands.close_stdin(first.pid)
    assert again.wait().stdout == "a\nb\n"

    count = box.commands.run("wc -l", background=True, stdin=True)
    stream_input(box.commands, count.pid, ["line\n"] * 100)
    count.close_stdin()
    assert count.wait().stdout == "100\n"


def stream_input(client, pid, chunks):
    if not client.is_async:
        return client.stream_input(pid, chunks)
    stream = client.stream_input(pid)
    for chunk in chunks:
        stream.send(chunk)
    stream.close()


def attach(open_terminal, target, is_async):
    """Opens a terminal, and returns its handle and what it has shown so far."""
    screen = bytearray()
    if is_async:
        return open_terminal(target, on_data=screen.extend), screen
    handle = open_terminal(target)

    def read():
        with contextlib.suppress(e2b.SandboxException):
            handle.wait(on_pty=screen.extend)

    threading.Thread(target=read, daemon=True).start()
    return handle, screen


def test_terminal(box):
    terminal, screen = attach(box.pty.create, e2b.PtySize(rows=24, cols=80), box.is_async)
    box.pty.send_stdin(terminal.pid, b"echo $(stty size) $GREETING\n")
    eventually(lambda: b"24 80 hello there" in screen)
    _, second = attach(box.pty.connect, terminal.pid, box.is_async)
    box.pty.resize(terminal.pid, e2b.PtySize(rows=40, cols=120))
    stream_input(box.pty, terminal.pid, [b"stty ", b"size\n"])
    eventually(lambda: b"40 120" in screen and b"40 120" in second)
    assert box.pty.kill(terminal.pid) is True
    eventually(lambda: terminal.pid not in [process.pid for process in box.commands.list()])
    assert box.pty.kill(terminal.pid) is False


@pytest.mark.parametrize("options", [{}, {"use_octet_stream": True}, {"gzip": True}], ids=["form", "octets", "gzip"])
def test_write_and_read(box, folder, options):
    data, path = random.Random(1).randbytes(3 << 20), f"{folder}/new/é b.bin"
    written = box.files.write(path, io.BytesIO(data), **options)
    assert (written.name, written.path, written.type) == ("é b.bin", path, e2b.FileType.FILE)
    assert out(box, f"sha256sum <'{path}'").startswith(hashlib.sha256(data).hexdigest())
    assert box.files.read(path, format="bytes", gzip="gzip" in options) == data
    box.files.write(path, "", **options)
    assert box.files.read(path) == ""


def test_file_metadata(box):
    assert box.files.write("tagged", "text", metadata={"origin": "chat 7"}).metadata == {"origin": "chat 7"}
    assert box.files.get_info("tagged").metadata == {"origin": "chat 7"}


def test_users_and_folders(box):
    assert out(box, "id -u; pwd; echo $HOME", user="user").split() == ["1000", "/workspace", "/home/sandbox"]
    assert box.files.write("relative", "text").path == "/workspace/relative"
    with pytest.raises(e2b.InvalidArgumentException, match="root"):
        box.commands.run("true", user="root")


def test_read_as_a_stream(box, folder):
    async def collect(stream):
        return [chunk async for chunk in stream]

    out(box, f"head -c 1000000 /dev/zero >{folder}/zeros")
    stream = box.files.read(f"{folder}/zeros", format="stream")
    assert b"".join(on_loop(collect, stream) if box.is_async else stream) == bytes(1000000)


def test_folders(box, folder):
    files = box.files
    assert files.make_dir(f"{folder}/a/b") is True
    assert files.make_dir(f"{folder}/a/b") is False
    written = files.write_files([{"path": f"{folder}/one", "data": "1"}, {"path": f"{folder}/a/two", "data": b"22"}])
    assert [entry.name for entry in written] == ["one", "two"]
    assert {entry.name: entry.type.value for entry in files.list(folder)} == {"a": "dir", "one": "file"}
    assert sorted(entry.name for entry in files.list(folder, depth=2)) == ["a", "b", "one", "two"]
    info = files.get_info(f"{folder}/a/two")
    assert (info.size, info.mode, info.permissions) == (2, 0o644, "-rw-r--r--")
    assert info.owner == out(box, "id -un")
    assert abs((datetime.now(UTC) - info.modified_time).total_seconds()) < 600
    assert files.rename(f"{folder}/one", f"{folder}/a/moved").path == f"{folder}/a/moved"
    assert (files.exists(f"{folder}/one"), files.exists(f"{folder}/a/moved")) == (False, True)
    files.remove(f"{folder}/a")
    assert files.list(folder) == []
    for call in files.read, files.get_info, files.list:
        with pytest.raises(e2b.FileNotFoundException):
            call(f"{folder}/a")


def test_watch(box, folder):
    events = []
    box.files.make_dir(f"{folder}/sub")
    watch = box.files.watch_dir(folder, recursive=True, **({"on_event": events.append} if box.is_async else {}))

    def seen(kind):
        if not box.is_async:
            events.extend(watch.get_new_events())
        return ("sub/note", kind) in [(event.name, event.type.value) for event in events]

    out(box, f"echo text >{folder}/sub/note")
    eventually(lambda: seen("create") and seen("write"))
    box.files.remove(f"{folder}/sub/note")
    eventually(lambda: seen("remove"))
    watch.stop()


def test_git_in_one_repository(box, folder):
    git = box.git
    git.init(folder, initial_branch="main")
    git.configure_user("Ada", "ada@example.test", scope="local", path=folder)
    git.set_config("paddock.gait", "trot", scope="local", path=folder)
    assert git.get_config("paddock.gait", scope="local", path=folder) == "trot"
    box.files.write(f"{folder}/note", "first")
    assert git.status(folder).untracked_count == 1
    git.add(folder)
    assert git.status(folder).staged_count == 1
    git.commit(folder, "Add a note")
    assert out(box, "git log --format='%an: %s'", cwd=folder) == "Ada: Add a note"
    git.create_branch(folder, "side")
    branches = git.branches(folder)
    assert (branches.current_branch, sorted(branches.branches)) == ("side", ["main", "side"])
    git.checkout_branch(folder, "main")
    git.delete_branch(folder, "side")
    assert git.branches(folder).branches == ["main"]
    for undo in lambda: git.restore(folder, ["note"]), lambda: git.reset(folder, mode="hard"):
        box.files.write(f"{folder}/note", "second")
        undo()
        assert box.files.read(f"{folder}/note") == "first"


def test_git_with_a_remote(box, folder):
    git, url = box.git, f"https://git.example.test/{uuid.uuid4().hex}.git"
    first, second = f"{folder}/first", f"{folder}/second"
    git.clone(url, first)
    git.clone(url, second)
    git.remote_add(first, "mirror", url)
    assert git.remote_get(first, "mirror") == url
    box.files.write(f"{first}/note", "pushed")
    git.add(first)
    git.commit(first, "Add a note")
    with pytest.raises(e2b.GitAuthException):
        git.push(first, remote="mirror", branch="HEAD")
    git.dangerously_authenticate("lab", "lab-token", host="git.example.test")
    git.push(first, remote="mirror", branch="HEAD")
    git.pull(second)
    assert box.files.read(f"{second}/note") == "pushed"


def test_own_network(sdk, own):
    def reached(box):
        script = "for h in allowed other git; do curl -so /dev/null https://$h.example.test && echo $h; done; :"
        return out(box, script).split()

    box = own(sdk.create(network={"allow_out": ["allowed.example.test"]}))
    assert reached(box) == ["allowed", "git"]
    box.update_network({"allow_out": ["other.example.test"], "deny_out": [e2b.ALL_TRAFFIC]})
    assert reached(box) == ["other"]
    with pytest.raises(e2b.SandboxException, match="does not offer a.wild.example.test"):
        box.update_network({"allow_out": ["a.wild.example.test"]})
    assert box.get_info().network["allow_out"] == ["other.example.test"]
    assert reached(own(sdk.create(allow_internet_access=False))) == []


def test_preview(sdk, own):
    box = own(sdk.create())
    box.commands.run("echo shown >page; python3 -m http.server 3000", background=True)
    out(box, "curl -s --retry 60 --retry-all-errors --retry-delay 1 localhost:3000")
    # The lab has no DNS for previews, so the name goes only in the header.
    url, host = os.environ["E2B_API_URL"] + "/page", {"Host": box.get_host(3000)}
    assert httpx.get(url, headers=host).status_code == 403
    assert httpx.get(url, headers=host | {"e2b-traffic-access-token": box.traffic_access_token}).text == "shown\n"


def test_unsupported_methods(box):
    # The SDK makes this without a request, and nothing listens there.
    assert box.get_mcp_url() == f"https://{box.get_host(50005)}/mcp"
    with pytest.raises((e2b.SandboxException, e2b.AuthenticationException), match=r"root|mcp-gateway"):
        box.get_mcp_token()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": {"allow_out": ["a.wild.example.test"]}}, r"does not offer"),
        ({"cpu_count": 8, "memory_mb": 8192}, r"template's size"),
        ({"volume_mounts": {"/data": "data"}}, r"no volume"),
        ({"mcp": {"duckduckgo": {}}}, r"(?i)mcp"),
        ({"template": "missing"}, r"missing"),
    ],
    ids=["network", "size", "volume", "mcp", "template"],
)
def test_refused_creates(sdk, own, options, message):
    with pytest.raises(e2b.SandboxException, match=message):
        own(sdk.create(**options))


def test_wrong_key(sdk):
    with pytest.raises(e2b.AuthenticationException):
        sdk.create(api_key="e2b_" + "0" * 40)


def test_other_services_are_refused():
    with pytest.raises(Exception, match="501"):
        e2b.Secret.list().next_items()
    with pytest.raises(e2b.BuildException, match="An operator allows it"):
        e2b.Template.build(e2b.Template().from_base_image(), "mine")


def test_every_method_was_run(flavour, proven, capsys):
    modules = [module for name, module in sys.modules.items() if name.startswith(f"e2b.sandbox_{flavour}.")]
    with capsys.disabled():
        report(flavour, public_methods(modules), proven[flavour], UNSUPPORTED)
