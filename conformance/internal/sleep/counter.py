"""A daemon that holds argv[1] MiB of memory, and counts the GET requests to port argv[2]."""
import json
import os
import socketserver
import sys
import zlib
from http.server import BaseHTTPRequestHandler


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except OSError:
        return ""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        global count
        count += 1
        body = json.dumps({
            "process": process, "count": count, "checksum": zlib.crc32(ballast),
            "hostname": os.uname().nodename, "work": read("note"), "tmp": read("/tmp/note"),
        }).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


# The command returns only once the daemon listens and holds its memory, which can take long on a busy node.
server = socketserver.ThreadingTCPServer(("", int(sys.argv[2])), Handler)
wait_end, ready_end = os.pipe()
if os.fork():
    os.close(ready_end)
    os._exit(0 if os.read(wait_end, 1) else 1)
os.setsid()
for stream in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
process, count = os.urandom(8).hex(), 0
ballast = os.urandom(int(sys.argv[1]) << 20)
os.write(ready_end, b"!")
os.close(ready_end)
os.close(wait_end)
server.serve_forever()
