"""Builds a template with one more Python package, and starts a sandbox of it: build.py python:3.13 pandas"""

import sys

from e2b import Sandbox, Template


def main() -> None:
    image, package = sys.argv[1:]
    recipe = Template().from_image(image).pip_install(package)
    Template.build(recipe, "analysis", on_build_logs=lambda entry: print(entry.message))
    with Sandbox.create("analysis") as sandbox:
        print(sandbox.commands.run("pip freeze").stdout, end="")


if __name__ == "__main__":
    main()
