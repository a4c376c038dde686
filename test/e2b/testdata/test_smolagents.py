"""Runs smolagents' E2B executor with a scripted model."""

import e2b
from smolagents import ChatMessage, CodeAgent, Model


class ScriptedModel(Model):
    def __init__(self, *steps):
        super().__init__()
        self.steps = iter(steps)

    def generate(self, messages, **_):
        return ChatMessage(role="assistant", content=f"Thought: the next step.\n<code>\n{next(self.steps)}\n</code>")


def test_agent_keeps_state_between_steps():
    model = ScriptedModel(
        "import hoofbeat\ntotal = sum(amounts)\nprint(hoofbeat.beats(2))",
        "total / 0",
        "final_answer({'total': total})",
    )
    # The executor installs the authorised imports with pip, here from the lab's own index.
    with CodeAgent([], model, executor_type="e2b", additional_authorized_imports=["hoofbeat"], max_steps=3) as agent:
        assert agent.run("Add the amounts.", additional_args={"amounts": [20, 22]}) == {"total": 42}
        _, first, second, _ = agent.memory.steps
        assert "clop clop" in first.observations
        assert "ZeroDivisionError" in str(second.error)
    assert e2b.Sandbox.list().next_items() == []
