"""Runs a job in a sandbox, pauses it, and reads the result after a resume."""

from e2b import Sandbox


def main() -> None:
    with Sandbox.create(timeout=600, envs={"REGION": "east"}) as sandbox:
        sandbox.files.write("sales.csv", "east,20\nwest,5\neast,22\n")
        sandbox.commands.run("grep $REGION sales.csv | tee found.csv", on_stdout=lambda text: print(text, end=""))
        sandbox.pause()
        resumed = Sandbox.connect(sandbox.sandbox_id)
        print(len(resumed.files.read("found.csv").splitlines()), "rows")


if __name__ == "__main__":
    main()
