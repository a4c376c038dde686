"""Sends the request that its argument describes through the proxy, and prints all that comes back."""

import http.client
import json
import os
import ssl
import sys
import urllib.parse


def main() -> None:
    request = json.loads(sys.argv[1])
    proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
    connection = http.client.HTTPConnection(proxy.netloc, timeout=60)
    connection.set_tunnel(request["Host"], 443)
    try:
        connection.connect()
        if not request["Plain"]:
            context = ssl.create_default_context()
            # With another name in the handshake, the refusal has to be egress's and not this client's.
            context.check_hostname = not request["ServerName"]
            name = request["ServerName"] or request["Host"]
            connection.sock = context.wrap_socket(connection.sock, server_hostname=name)
        connection.request(request["Method"], request["Path"], headers={"Host": request["Host"], **request["Headers"]})
        response = connection.getresponse()
        print(response.status, response.getheader("Paddock-Egress", "-"))
        print(response.headers, response.read(1 << 20).decode(errors="replace"))
    except OSError as error:
        print("failed:", error)


main()
