"""Checks what programs for E2B expect of the template base."""

import e2b
import pytest


@pytest.fixture(scope="module")
def run():
    with e2b.Sandbox.create() as sandbox:
        yield lambda command: sandbox.commands.run(command).stdout.split()


def test_user_owns_a_home_with_the_images_files(run):
    assert run("whoami; pwd; echo ~; stat -c %U . .profile") == ["user", "/home/user", "/home/user", "user", "user"]


def test_packages_install(run):
    run("git clone https://git.example.test/base.git && pip install hoofbeat && npm install --global hoofbeat")
    assert run("hoofbeat; hoofbeat-js") == "clop clop from Python clop clop from Node".split()


def test_sudo_is_refused(run):
    with pytest.raises(e2b.CommandExitException, match="no new privileges"):
        run("sudo true")
