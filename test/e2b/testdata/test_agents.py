"""Runs OpenAI Agents' E2B sandbox, on the older e2b that it pins, with a scripted model."""

import asyncio
import io
from pathlib import Path

import e2b
import pytest
from agents import RunConfig, Runner
from agents.extensions.sandbox.e2b import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import LocalSnapshotSpec, Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.sandbox.entries import File
from agents.testing import ScriptedModel, assistant_message, function_call

ENTRIES = {"data/amounts.txt": File(content=b"20\n22\n")}


def sandboxes():
    return e2b.Sandbox.list().next_items()


def test_agent_runs_commands():
    commands = [
        {"cmd": "awk '{sum += $1} END {print \"total\", sum}' data/amounts.txt"},
        {"cmd": "echo $CHAT; exit 3"},
        {"cmd": "test -t 0 && echo terminal-$((6*7))", "tty": True},
    ]
    steps = [[function_call("exec_command", args, call_id=f"call-{n}")] for n, args in enumerate(commands)]
    model = ScriptedModel([*steps, [assistant_message("finished")]])
    agent = SandboxAgent(name="clerk", model=model, default_manifest=Manifest(entries=ENTRIES), capabilities=[Shell()])
    options = E2BSandboxClientOptions("e2b", envs={"CHAT": "chat-7"})
    config = RunConfig(tracing_disabled=True, sandbox=SandboxRunConfig(client=E2BSandboxClient(), options=options))

    result = asyncio.run(Runner.run(agent, "Add the amounts.", run_config=config))

    assert result.final_output == "finished"
    total, failure, terminal = (item["output"] for item in model.calls[-1].input if "output" in item)
    assert "total 42" in total
    assert "chat-7" in failure and "code 3" in failure
    assert "terminal-42" in terminal
    assert sandboxes() == []


@pytest.mark.parametrize(
    "options", [{"pause_on_exit": True}, {"workspace_persistence": "snapshot"}, {}], ids=["pause", "snapshot", "tar"]
)
def test_session_resumes_with_its_files(options, tmp_path):
    async def run():
        client = E2BSandboxClient()
        session = await client.create(
            manifest=Manifest(entries=ENTRIES),
            snapshot=LocalSnapshotSpec(base_path=tmp_path),
            options=E2BSandboxClientOptions("e2b", **options),
        )
        async with session:
            await session.write(Path("note.txt"), io.BytesIO(b"kept"))
        assert [info.state for info in sandboxes()] == (["paused"] if "pause_on_exit" in options else [])
        async with await client.resume(session.state) as resumed:
            assert (await resumed.read(Path("note.txt"))).read() == b"kept"
            assert (await resumed.exec("cat data/amounts.txt")).stdout == b"20\n22\n"

    try:
        asyncio.run(run())
    finally:
        for info in sandboxes():
            e2b.Sandbox.kill(info.sandbox_id)
