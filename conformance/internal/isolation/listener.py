"""Answers HTTP on two ports with the request's own headers."""
import os, select, signal, socket

signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
both = {"family": socket.AF_INET6, "dualstack_ipv6": True} if socket.has_dualstack_ipv6() else {}
servers = [socket.create_server(("", port), **both) for port in (8080, 8081)]
while True:
    for server in select.select(servers, [], [])[0]:
        try:
            with server.accept()[0] as connection, connection.makefile("rb") as request:
                connection.settimeout(2)
                head = b""
                while (line := request.readline()).strip():
                    head += line
                connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))
        except OSError:
            pass
