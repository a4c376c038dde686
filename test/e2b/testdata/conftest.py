"""Keeps every test away from E2B's own hosts, and has the fixtures for those that run each method of an SDK."""

import contextlib
import os

import e2b
import pytest
from spy import Spy


def pytest_configure():
    for name in "E2B_API_URL", "E2B_SANDBOX_URL":
        if not os.environ.get(name, "").startswith("http://127.0.0.1:"):
            raise pytest.UsageError(f"{name} must be a port-forward to the lab's router. Run make e2e SUITE=e2b")


@pytest.fixture(scope="module", params=["sync", "async"])
def flavour(request):
    return request.param


@pytest.fixture(scope="session")
def proven():
    """The methods that each client's passing tests have called."""
    return {"sync": set(), "async": set()}


@pytest.fixture
def called(request, flavour, proven):
    methods, failures = set(), request.session.testsfailed
    yield methods
    if request.session.testsfailed == failures:
        proven[flavour] |= methods


@pytest.fixture
def box(shared, called):
    return Spy(shared, called)


@pytest.fixture
def own(sdk):
    """Keeps the sandboxes that a test makes, and kills them after it."""
    with contextlib.ExitStack() as stack:

        def keep(sandbox):
            stack.callback(e2b.Sandbox.kill, sandbox.sandbox_id)
            return sandbox

        yield keep
