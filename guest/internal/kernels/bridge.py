"""Starts one Jupyter kernel, runs the guest's cells on it, and prints their output as E2B's events.

The guest sends one cell at a time, as a line of JSON. Each line that comes back is an event, which the guest passes on
unread, or one of the words ready, ok and failed. The kernel is in this program's process group, so the guest's signals
reach it directly. This program ends when the kernel does, with the kernel's exit code.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import site
import string
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from queue import Empty
from typing import Any, NoReturn

# The exit code for an image that has no kernel for the language. kernel.go has it too.
NO_KERNEL = 69
MAX_EVENT_BYTES = 16 << 20
KEEPALIVE_SECONDS = 30

Event = dict[str, Any]
# The type and the content of one of Jupyter's messages.
Message = tuple[str, dict[str, Any]]
# A value of None removes the variable.
Changes = Mapping[str, "str | None"]


def refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(NO_KERNEL)


try:
    import zmq
    from jupyter_client.blocking.client import BlockingKernelClient
    from jupyter_client.connect import write_connection_file
    from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
    from jupyter_core.paths import jupyter_path
except ImportError as error:
    refuse(f"its Python cannot use Jupyter ({error})")

# The field of a result for each type of content. Other types go under "extra".
FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "application/vnd.paddock.data+json": "data",
    "application/vnd.paddock.chart+json": "chart",
}
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def set_in_python(changes: Changes) -> str:
    code = "for name, value in changes.items(): env.pop(name, None) if value is None else env.update({name: value})"
    return f"__import__('builtins').exec({code!r}, {{'env': __import__('os').environ, 'changes': {changes!r}}})"


def set_in_javascript(changes: Changes) -> str:
    step = "if (value === null) delete process.env[name]; else process.env[name] = value"
    return f"for (const [name, value] of Object.entries({json.dumps(changes)})) {{ {step} }}"


def set_in_bash(changes: Changes) -> str:
    def quote(text: str) -> str:
        # The shell reads this from a terminal, which would act on a tab, a newline or an exclamation mark.
        safe = (string.ascii_letters + string.digits).encode()
        return "$'" + "".join(chr(byte) if byte in safe else f"\\x{byte:02x}" for byte in text.encode()) + "'"

    return "; ".join(
        f"unset {name}" if value is None else f"export {name}={quote(value)}"
        for name, value in changes.items()
        if name.isascii() and name.isidentifier()  # The shell has no variables with other names.
    )


SETTERS: dict[str, Callable[[Changes], str]] = {
    "python": set_in_python,
    "javascript": set_in_javascript,
    "typescript": set_in_javascript,
    "bash": set_in_bash,
}


def find_spec(language: str) -> KernelSpec:
    # Left to choose its folders, the manager would import all of IPython.
    manager = KernelSpecManager(kernel_dirs=jupyter_path("kernels"))
    names = sorted(manager.find_kernel_specs(), key=lambda name: (name != "python3", name))
    specs = [manager.get_kernel_spec(name) for name in names]
    for wanted in [language, "typescript"] if language == "javascript" else [language]:
        for spec in specs:
            if spec.language.lower() == wanted:
                return spec
    refuse("it has kernels for: " + (", ".join(sorted({spec.language.lower() for spec in specs})) or "no language"))


def launch(spec: KernelSpec, connection_file: str) -> subprocess.Popen[bytes]:
    argv = [arg.replace("{connection_file}", connection_file) for arg in spec.argv]
    argv = [arg.replace("{resource_dir}", spec.resource_dir) for arg in argv]
    if argv[0] in ("python", "python3"):
        argv[0] = sys.executable
    env = dict(os.environ)
    env.update({name: string.Template(value).safe_substitute(os.environ) for name, value in spec.env.items()})
    if not os.path.isdir(os.path.expanduser("~/.ipython")):
        # A new file that is not in a cache would count as the user's work, and could keep the sandbox awake.
        env.setdefault("IPYTHONDIR", os.path.expanduser("~/.cache/ipython"))
    if "ipykernel_launcher" in argv:
        # Cells may hold credentials, so they stay off the disk.
        argv.append("--HistoryManager.hist_file=:memory:")
        # Python looks in this folder only if it was there at the start, and `!pip install` writes to it later.
        with contextlib.suppress(OSError):
            os.makedirs(site.getusersitepackages(), exist_ok=True)
    return subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr)


printing = threading.Lock()


def say(line: str) -> None:
    with printing:
        print(line, flush=True)


def emit(event: Event) -> None:
    # The line is all ASCII, because one SDK decodes each piece of the stream apart and another splits at U+2028.
    line = json.dumps(event)
    if len(line) <= MAX_EVENT_BYTES:
        return say(line)
    largest = max(event, key=lambda field: len(json.dumps(event[field])))
    note = f"The {event['type']}'s {largest} was left out, to keep it within {MAX_EVENT_BYTES >> 20} MiB."
    emit(stream("stderr", note + " Write large output to a file.\n"))
    emit({**event, largest: None if event["type"] == "result" else note})


def stream(name: str, text: str) -> Event:
    return {"type": name, "text": text, "timestamp": time.time_ns()}


def failure(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def result(formats: dict[str, Any], is_main: bool) -> Event:
    event = {FIELDS[kind]: content for kind, content in formats.items() if kind in FIELDS}
    if extra := {kind: content for kind, content in formats.items() if kind not in FIELDS}:
        event["extra"] = extra
    if isinstance(text := event.get("text"), str):
        text = COLOUR.sub("", text)
        # E2B gives a string without the quotes that the kernel shows it in.
        event["text"] = text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
    return {"type": "result", "is_main_result": is_main, **event}


def events_of(kind: str, content: dict[str, Any]) -> Iterator[Event]:
    if kind == "stream":
        step = MAX_EVENT_BYTES // 16  # One character takes up to 12 bytes of JSON.
        for at in range(0, len(content["text"]), step):
            yield stream(content["name"], content["text"][at : at + step])
    elif kind in ("execute_result", "display_data", "update_display_data") and content["data"]:
        yield result(content["data"], is_main=kind == "execute_result")
    elif kind == "error":
        # The bash kernel gives an exit code, and no name.
        yield failure(content["ename"] or "Error", content["evalue"], COLOUR.sub("", "\n".join(content["traceback"])))
    elif kind == "keepalive":
        yield {"type": "keepalive"}  # The SDKs skip it, and no proxy takes a silent cell for a dead one.
    elif kind == "execute_input":
        yield {"type": "number_of_executions", "execution_count": content["execution_count"]}


class Kernel:
    """A running kernel."""

    def __init__(self, language: str, spec: KernelSpec) -> None:
        self.language = language
        # The variables that the guest has set in the kernel. None stands for a value that is not known.
        self.variables: dict[str, str | None] = {}
        context = zmq.Context()
        # With a limit, the kernel would drop messages while the caller is slow to read.
        context.setsockopt(zmq.RCVHWM, 0)
        self.client = BlockingKernelClient(context=context)
        with tempfile.TemporaryDirectory() as folder:
            path, _ = write_connection_file(f"{folder}/kernel.json", ip="127.0.0.1", key=os.urandom(32).hex().encode())
            self.client.load_connection_file(path)
            threading.Thread(target=end_with, args=(launch(spec, path),), daemon=True).start()
            self.client.start_channels(stdin=False, hb=False)
            self.await_answer()

    def await_answer(self) -> None:
        """Returns once output gets through. A kernel drops what it publishes before its subscriber has connected."""
        while True:
            self.client.kernel_info()
            self.client.get_shell_msg()
            with contextlib.suppress(Empty):
                self.client.get_iopub_msg(timeout=0.1)
                return

    def execute(self, code: str, silent: bool) -> Iterator[Event]:
        request = self.client.execute(
            code, silent=silent, store_history=not silent, allow_stdin=False, stop_on_error=False
        )
        for kind, content in self.output_of(request):
            yield from events_of(kind, content)

    def output_of(self, request: str) -> Iterator[Message]:
        for kind, content in self.messages_for(request):
            # An interrupt can cost a request its reply, but the kernel always says that it is idle.
            if kind == "status" and content["execution_state"] == "idle":
                return
            yield kind, content

    def messages_for(self, *requests: str) -> Iterator[Message]:
        while True:
            try:
                message = self.client.get_iopub_msg(timeout=KEEPALIVE_SECONDS)
            except Empty:
                yield "keepalive", {}
                continue
            if message["parent_header"].get("msg_id") in requests:
                yield message["msg_type"], message["content"]

    def run_unseen(self, code: str) -> Event | None:
        """Runs code of our own, and returns its error."""
        errors = [event for event in self.execute(code, silent=True) if event["type"] == "error"]
        return errors[0] if errors else None

    def set_variables(self, wanted: dict[str, str]) -> bool:
        """Sets only what has changed since the last call, so that what a cell has set stays."""
        changes: dict[str, str | None] = {name: os.environ.get(name) for name in self.variables if name not in wanted}
        changes.update({name: value for name, value in wanted.items() if self.variables.get(name) != value})
        if changes and self.run_unseen(SETTERS[self.language](changes)):
            self.variables.update(dict.fromkeys(changes))
            return False
        self.variables = dict(wanted)
        return True

    def run(self, code: str, sandbox_variables: dict[str, str], own_variables: dict[str, str]) -> bool:
        """Runs a cell, and reports whether it had no error."""
        takes_variables = self.language in SETTERS
        if own_variables and not takes_variables:
            emit(failure("VariablesNotSet", f"A {self.language} cell cannot have variables. Give them to the sandbox."))
            return False
        if takes_variables and not self.set_variables({**sandbox_variables, **own_variables}):
            emit(failure("VariablesNotSet", "The kernel did not take the cell's variables. Restart the context."))
            return False
        succeeded = True
        for event in self.execute(code, silent=False):
            succeeded = succeeded and event["type"] != "error"
            emit(event)
        if takes_variables:
            self.set_variables(sandbox_variables)
        return succeeded

    def await_cell(self) -> str:
        """Drops replies and late output, as from a thread, until the guest sends a line."""
        sockets = [self.client.iopub_channel.socket, self.client.shell_channel.socket]
        while True:
            readable, _, _ = zmq.select([sys.stdin.fileno(), *sockets], [], [])
            for socket in sockets:
                if socket is not None and socket in readable:
                    socket.recv_multipart()
            if sys.stdin.fileno() in readable:
                return sys.stdin.readline()


class DenoKernel(Kernel):
    """Deno's kernel, for JavaScript and TypeScript, which strays from Jupyter's protocol."""

    def __init__(self, language: str, spec: KernelSpec) -> None:
        super().__init__(language, spec)
        # Code for E2B expects Node's require.
        self.run_unseen("globalThis.require = (await import('node:module')).createRequire(Deno.cwd() + '/')")
        # SIGINT would end Deno, which takes an interrupt as a message instead.
        self.run_unseen("Deno.addSignalListener('SIGINT', () => {})")
        client = self.client
        signal.signal(signal.SIGINT, lambda *_: client.control_channel.send(client.session.msg("interrupt_request")))

    def output_of(self, request: str) -> Iterator[Message]:
        yield from super().output_of(request)
        # Deno can say that it is idle while output is still queued. The result of one more request queues behind that.
        marker = os.urandom(16).hex()
        last = self.client.execute(repr(marker), store_history=False, allow_stdin=False)
        for kind, content in self.messages_for(request, last):
            if kind == "execute_result" and marker in content["data"].get("text/plain", ""):
                return
            if kind != "execute_input":
                yield kind, content


def start(language: str, formats_source: str) -> Kernel:
    spec = find_spec(language)
    if os.path.basename(spec.argv[0]) == "deno":
        return DenoKernel(language, spec)
    kernel = Kernel(language, spec)
    if "ipykernel_launcher" in spec.argv:
        kernel.run_unseen(f"exec(compile({formats_source!r}, '<paddock>', 'exec'), {{'__name__': 'paddock_formats'}})")
    elif language == "bash":
        kernel.run_unseen("unset HISTFILE")  # The history would hold the values of variables.
    return kernel


def end_with(process: subprocess.Popen[bytes]) -> None:
    code = process.wait()
    time.sleep(0.05)  # The kernel's last output is still on its way.
    with printing:
        os._exit(code if code >= 0 else 128 - code)


def main(language: str, formats_source: str) -> None:
    # An interrupt is for the kernel. Unlike SIG_IGN, a handler is not passed on to it.
    signal.signal(signal.SIGINT, lambda *_: None)
    kernel = start(language, formats_source)
    say("ready")
    while line := kernel.await_cell():
        cell = json.loads(line)
        say("ok" if kernel.run(cell["code"], cell["sandboxVariables"] or {}, cell["variables"] or {}) else "failed")


if __name__ == "__main__":
    main(*json.loads(sys.stdin.readline()))
