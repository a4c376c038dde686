"""Uses sudo where the operator has granted it."""

import e2b


def test_root_changes_the_system_and_a_pause_keeps_that():
    with e2b.Sandbox.create() as box:
        assert box.commands.run("sudo touch /etc/note; whoami; sudo whoami").stdout == "user\nroot\n"
        assert box.commands.run("sudo printenv https_proxy").stdout.startswith("http://")
        box.pause()
        box.connect()
        assert box.commands.run("sudo stat -c %U /etc/note").stdout == "root\n"
