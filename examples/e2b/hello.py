from e2b import Sandbox

with Sandbox.create() as sandbox:
    sandbox.files.write("job.py", "print(6 * 7)")
    print(sandbox.commands.run("python3 job.py").stdout)
