"""Counts requests in memory. It answers with the count and a number that only this process knows."""
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

process, count = os.urandom(8).hex(), 0


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        global count
        count += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{process} {count}".encode())


HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
