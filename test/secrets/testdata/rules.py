"""Asks for a secret with E2B's SDK, and prints what the echo is sent at each step."""

import time

from e2b import Sandbox, SandboxException, Secret

HOST = "echo.example.test"


def rules(value: str) -> dict:
    return {HOST: [{"transform": {"headers": {"Authorization": value}}}]}


def sent(sandbox: Sandbox) -> str:
    answer = sandbox.commands.run(f"curl -fsS -H 'Authorization: mine' 'https://{HOST}/?as=hex'").stdout
    return next(line for line in bytes.fromhex(answer).decode().splitlines() if line.startswith("Authorization"))


with Sandbox.create(network={"rules": rules("Bearer " + Secret.fill("echo"))}) as sandbox:
    print(sent(sandbox))
    sandbox.update_network({"allow_out": [HOST]})
    for _ in range(30):  # Egress hears of the change a moment after the controller has made it.
        if sent(sandbox) == "Authorization: mine":
            break
        time.sleep(1)
    print(sent(sandbox))

for refused in ("Bearer written-out", Secret.fill("unknown")):
    try:
        Sandbox.create(network={"rules": rules(refused)}).kill()
    except SandboxException as error:
        print(error)
