"""Runs LangChain's own suite for sandbox providers through langchain-e2b."""

import e2b
import pytest
from langchain_e2b import E2BSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests


class TestPaddock(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls):
        with e2b.Sandbox.create(timeout=1800) as sandbox:
            yield E2BSandbox(sandbox=sandbox)
