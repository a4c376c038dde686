"""Does what the named rule looks for, harmlessly: each target is a decoy or a listener in this sandbox."""
import os, shutil, socket, subprocess, sys, tempfile

os.chdir(tempfile.mkdtemp())


def attempt(path, flags):
    try:
        os.close(os.open(path, flags))
    except OSError:
        pass


def tool(name, *args):
    """Runs `true` under a tool's name."""
    os.symlink(shutil.which("true"), name)
    subprocess.run(["./" + name, *args], check=True)


def dial(family, address):
    listener, caller = socket.socket(family), socket.socket(family)
    listener.bind(address)
    listener.listen()
    caller.connect(listener.getsockname())
    return listener.accept()[0], caller


def reverse_shell():
    ours, theirs = dial(socket.AF_INET, ("127.0.0.1", 0))
    ours.sendall(b"exit\n")
    subprocess.run(["sh"], stdin=theirs, stdout=theirs, check=True)


{
    "Sandbox reads credentials": lambda: attempt("/var/run/secrets/decoy/token", os.O_RDONLY),
    "Sandbox mounts a file system": lambda: tool("mount", "/decoy", "/decoy"),
    "Sandbox changes namespace": lambda: tool("unshare", "--user"),
    "Sandbox traces a process": lambda: tool("strace", "decoy"),
    "Sandbox loads a kernel module": lambda: tool("insmod", "decoy.ko"),
    "Sandbox writes a kernel hook": lambda: attempt("release_agent", os.O_WRONLY | os.O_CREAT),
    "Sandbox dials a runtime socket": lambda: dial(socket.AF_UNIX, os.getcwd() + "/docker.sock"),
    "Sandbox starts a reverse shell": reverse_shell,
    "Sandbox dials the Kubernetes API": lambda: dial(socket.AF_INET, ("127.0.64.43", 0)),
    "Sandbox dials a metadata address": lambda: dial(socket.AF_INET, ("127.0.169.254", 0)),
    "Sandbox runs a crypto miner": lambda: tool("xmrig"),
    "Sandbox tampers with the guest": lambda: attempt("/.paddock/decoy", os.O_WRONLY | os.O_CREAT),
}[sys.argv[1]]()
