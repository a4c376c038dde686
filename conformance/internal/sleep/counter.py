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


# It listens before the command returns, so that a request can follow at once.
server = socketserver.ThreadingTCPServer(("", int(sys.argv[2])), Handler)
if os.fork():
    os._exit(0)
os.setsid()
for stream in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
process, count = os.urandom(8).hex(), 0
ballast = os.urandom(int(sys.argv[1]) << 20)
server.serve_forever()
