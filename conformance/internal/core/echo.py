"""The server behind the routing cases. It describes each request that it gets."""
import base64, hashlib, json, os, signal, socket, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
released = threading.Event()


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/websocket":
            return self.websocket()
        if self.path == "/stream":
            return self.stream()
        if self.path == "/hang":
            threading.Event().wait()
        if self.path == "/release":
            released.set()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = json.dumps({
            "pod": socket.gethostname(), "port": self.server.server_address[1], "method": self.command,
            "target": self.path, "body": body.decode(), "headers": {k.lower(): v for k, v in self.headers.items()},
        }).encode()
        self.begin(418 if self.path == "/teapot" else 200, {"Content-Length": len(reply)})
        self.wfile.write(reply)

    do_POST = do_GET

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def stream(self):
        self.begin(200, {"Transfer-Encoding": "chunked"})
        self.wfile.write(b"6\r\nfirst\n\r\n")
        released.wait()
        self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")

    def websocket(self):
        """Sends back each message, which must be under 126 bytes, reversed."""
        accept = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
        self.begin(101, {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": base64.b64encode(accept).decode()})
        self.close_connection = True
        while len(head := self.rfile.read(6)) == 6 and head[0] != 0x88:
            payload = bytes(b ^ head[2 + i % 4] for i, b in enumerate(self.rfile.read(head[1] & 0x7F)))
            self.wfile.write(bytes([head[0], len(payload)]) + payload[::-1])


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET

    def server_bind(self):
        # The default looks up the host's name, and a sandbox may have no DNS.
        self.socket.bind(self.server_address)


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
threading.Thread(target=Server(("", 8899), Echo).serve_forever).start()
Server(("", 8888), Echo).serve_forever()
