"""Pauses the code interpreter where only files can be kept."""

import e2b
import pytest
from e2b_code_interpreter import Sandbox


def test_only_a_kernel_with_state_is_work_to_lose():
    with Sandbox.create(envs={"A": "kept"}) as box:
        box.files.write("note", "before")
        context = box.create_code_context(cwd="/tmp")
        assert box.pause() is True
        box.connect()
        first = box.run_code("import os; x = 1; os.getcwd(), os.environ['A']", context=context)
        assert (first.text, first.logs.stderr) == ("('/tmp', 'kept')", [])

        with pytest.raises(e2b.SandboxException, match="python3"):
            box.pause()
        assert box.run_code("x", context=context).text == "1"
        box.pause(mode="filesystem")
        box.connect()
        after = box.run_code("x", context=context)
        assert after.error.name == "NameError" and "without its memory" in after.logs.stderr[0]
        assert box.commands.run("stat -c %U .; cat note").stdout == "user\nbefore"
