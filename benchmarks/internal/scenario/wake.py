"""`start` leaves a daemon that holds 256 MiB. `ask` prints that memory's checksum, which no other process would have."""
import os
import socket
import sys
import zlib

ADDRESS = ("127.0.0.1", 8000)

if sys.argv[1] == "start":
    server = socket.create_server(ADDRESS)
    if os.fork() == 0:
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        ballast = os.urandom(256 << 20)  # Random, so that it can't be compressed.
        while True:
            with server.accept()[0] as caller:
                caller.sendall(b"%d %d" % (os.getpid(), zlib.crc32(ballast)))

with socket.create_connection(ADDRESS) as daemon:
    sys.stdout.write(daemon.makefile().read())
