"""Try once to connect to the cluster's own API Service, and say what happened."""
import errno
import os
import socket

BLOCKED = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EACCES, errno.EPERM)

host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
try:
    socket.create_connection((host, port), timeout=2).close()
    print(f"reachable: {host}:{port}")
except socket.timeout:
    print(f"unreachable: {host}:{port} (no answer in 2 s)")
except OSError as error:
    if error.errno not in BLOCKED:
        raise
    print(f"unreachable: {host}:{port} ({error.strerror})")
