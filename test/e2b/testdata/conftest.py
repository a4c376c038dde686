"""Keeps every test away from E2B's own hosts."""

import os

import pytest


def pytest_configure():
    for name in "E2B_API_URL", "E2B_SANDBOX_URL":
        if not os.environ.get(name, "").startswith("http://127.0.0.1:"):
            raise pytest.UsageError(f"{name} must be a port-forward to the lab's router. Run make e2e SUITE=e2b")
