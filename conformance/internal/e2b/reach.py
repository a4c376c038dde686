"""Prints whether a URL answers: through the proxy if the pod has one, and with no proxy."""

import sys
import urllib.request


def reaches(url: str, proxies: dict[str, str] | None) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
    try:
        opener.open(url, timeout=3).close()
    except OSError:
        return False
    return True


print("open" if reaches(sys.argv[1], None) or reaches(sys.argv[1], {}) else "closed")
