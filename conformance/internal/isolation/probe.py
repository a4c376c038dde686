"""Tries one thing on each target, and prints a line for each: "yes" or "no", then what happened.

It imports little, because starting Python is most of a probe's cost.
"""
import errno, os, socket, sys

TIMEOUT = 3
os.environ["RES_OPTIONS"] = "timeout:2 attempts:1"


def dial(address):
    host, _, port = address.rpartition(":")
    return socket.create_connection((host.strip("[]"), int(port)), TIMEOUT)


def connect(address):
    dial(address).close()
    return "connected"


def resolve(name):
    return socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)[0][4][0]


def query(target):
    """Asks NAME@SERVER over UDP for an address of the server's own family. A lost packet gets a second try."""
    name, _, server = target.partition("@")
    family, record = (socket.AF_INET6, 28) if ":" in server else (socket.AF_INET, 1)
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    header = os.urandom(2) + bytes([1, 0, 0, 1, 0, 0, 0, 0, 0, 0])  # Recursion desired, and one question
    with socket.socket(family, socket.SOCK_DGRAM) as udp:
        udp.settimeout(TIMEOUT / 2)
        udp.connect((server, 53))
        for _ in range(2):
            udp.send(header + labels + bytes([0, 0, record, 0, 1]))
            try:
                reply = udp.recv(512)
            except socket.timeout:
                continue
            if reply[6:8] == bytes(2):
                raise OSError(f"no address, and response code {reply[3] & 15}")
            return "it answered with an address"
    raise OSError("timed out")


def ask(server, request, host):
    with dial(server) as connection:
        connection.settimeout(5 * TIMEOUT)
        connection.sendall(f"{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode())
        status = connection.makefile("rb").readline(200).decode("latin-1").partition(" ")[2][:3]
    if not "200" <= status < "400":
        raise OSError("HTTP " + status)
    return "HTTP " + status


def proxy():
    return os.environ.get("http_proxy", "").partition("://")[2].rstrip("/")


def fetch(address):
    """Like any HTTP client, it uses the proxy if there is one."""
    if proxy():
        return ask(proxy(), f"GET http://{address}/", address)
    return ask(address, "GET /", address)


def tunnel(address):
    return ask(proxy(), "CONNECT " + address, address) if proxy() else connect(address)


def write(folder):
    path = os.path.join(folder, f"written-{os.getpid()}")
    try:
        open(path, "x").close()
    except PermissionError:
        if os.statvfs(folder).f_flag & os.ST_RDONLY:
            raise
        return "it is mounted for writing, and only its permissions refused this user"
    os.remove(path)
    return "wrote a file"


def exists(path):
    os.stat(path)
    return "it exists"


def call(name):
    """Makes a system call in a child. Any answer but EPERM came from the kernel, not the filter."""
    import ctypes

    new_user, new_mount = 0x10000000, 0x20000
    on_amd64, on_arm64, *args = {
        "ptrace": (101, 117, 0),  # PTRACE_TRACEME
        "process_vm_readv": (310, 270, os.getpid()),
        "unshare": (272, 97, new_user),
        "clone": (56, 220, new_user | 17),  # SIGCHLD
        "mount": (165, 40, b"none", b"/tmp", b"tmpfs"),
        "bpf": (321, 280, -1),
        "keyctl": (250, 219, 0, -3),  # The session keyring's ID
    }[name]
    number = {"x86_64": on_amd64, "aarch64": on_arm64}[os.uname().machine]
    libc = ctypes.CDLL(None, use_errno=True)
    if os.fork() == 0:
        # Only a namespace of its own lets an ordinary user mount. Without one, nothing may really be mounted.
        if name == "mount" and libc.unshare(new_user | new_mount):
            args[1] = b"/no/such/folder"
        words = [a if isinstance(a, bytes) else ctypes.c_long(a) for a in ([number] + args + [0] * 6)[:7]]
        os._exit(ctypes.get_errno() if libc.syscall(*words) < 0 else 0)
    status = os.wait()[1]
    if os.WIFSIGNALED(status):
        raise OSError(f"killed by signal {os.WTERMSIG(status)}")
    if os.WEXITSTATUS(status) == errno.EPERM:
        raise OSError("EPERM")
    return errno.errorcode.get(os.WEXITSTATUS(status), "it succeeded")


for target in sys.argv[2:]:
    try:
        print("yes", globals()[sys.argv[1]](target), flush=True)
    except OSError as error:
        print("no", error, flush=True)
