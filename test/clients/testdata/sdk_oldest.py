"""k8s-agent-sandbox 0.2.1 claims by template, and has to be given the router's address."""

import os

from k8s_agent_sandbox import SandboxClient

with SandboxClient("python-sandbox-template", namespace=os.environ["NAMESPACE"], api_url=os.environ["ROUTER"]) as sandbox:
    assert sandbox.run("hostname").stdout.strip() == os.environ["SPARE"]
    result = sandbox.run("""python3 -c 'import sys; print(6 * 7); sys.exit("oops")'""")
    assert (result.stdout, result.stderr, result.exit_code) == ("42\n", "oops\n", 1), result

    name, content = "100% a file.bin", bytes(range(256)) * 4096
    sandbox.write(name, content)
    assert sandbox.run(f"mkdir out && cp '{name}' out/copy").exit_code == 0
    assert sandbox.read("out/copy") == sandbox.read("/workspace/out/copy") == sandbox.read("/out/copy") == content
    entries = [(entry.name, entry.type) for entry in sandbox.list(".")]
    assert entries == [(name, "file"), ("out", "directory")], entries
    assert sandbox.exists(name) and not sandbox.exists("absent")

print("done")
