"""Keeps its variables, its authorities and its last answer in memory. A GET of port 8000 has it ask the echo again."""

import http.server
import os
import ssl
import urllib.request

context = ssl.create_default_context()
headers = {"Authorization": "Bearer " + os.environ["ECHO_KEY"], "X-Plain": os.environ["PLAIN"]}
answers: list[bytes] = []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        request = urllib.request.Request("https://echo.example.test/", headers=headers)
        answers.append(urllib.request.urlopen(request, context=context, timeout=60).read())
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"answer %d\n%s" % (len(answers), answers[-1]))


http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
