"""Holds 256 MiB and counts requests. It also ticks into a volume, where a second copy or a rewind would show."""
import json
import os
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

process, count = os.urandom(8).hex(), 0
ballast = os.urandom(256 << 20)
checksum = zlib.crc32(ballast)


def tick():
    for number in range(1, 1 << 40):
        with open("/data/ticks", "a") as ticks:
            ticks.write(f"{process} {number}\n")
        time.sleep(0.02)


def note(path):
    with open(path, "a+") as file:
        file.write("x")
        return file.tell()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        global count
        count += 1
        body = json.dumps({
            "process": process, "count": count, "intact": zlib.crc32(ballast) == checksum,
            "work": note("/workspace/note"), "tmp": note("/tmp/note"),
        }).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


threading.Thread(target=tick, daemon=True).start()
HTTPServer(("", 8000), Handler).serve_forever()
