"""E2B's volumes, in sandboxes and by their own calls."""

import os

import pytest
from e2b import AuthenticationException, NotFoundException, Sandbox, SandboxException, Volume, VolumeException


def test_files_pass_between_sandboxes_and_callers():
    volume = Volume.create("data")
    assert [info.name for info in Volume.list()] == ["data"]
    with Sandbox.create(volume_mounts={"/data": volume}) as first:
        first.files.write("/data/note", "kept")
        first.commands.run("ln -s /etc/passwd /data/outside")
        with pytest.raises(VolumeException, match="in use"):
            Volume.destroy(volume.volume_id)

    again, large = Volume.connect(volume.volume_id), os.urandom(3 << 20)
    assert again.read_file("/note") == "kept"
    assert again.make_dir("/a/b", force=True).type == "directory"
    assert again.write_file("/a/b/large", large, mode=0o600).mode == 0o600
    assert again.read_file("a/b/large", format="bytes") == large
    assert again.update_metadata("/a/b/large", mode=0o644).size == len(large)
    assert [entry.path for entry in again.list("/", depth=2)] == ["/a", "/a/b", "/note", "/outside"]
    with pytest.raises(VolumeException, match="escapes"):
        again.read_file("/outside")
    again.remove("/note")
    assert not again.exists("/note")
    assert Sandbox.list().next_items() == []

    with Sandbox.create(volume_mounts={"/mnt/data": "data"}) as later:
        assert later.files.read("/mnt/data/a/b/large", format="bytes") == large
    other = Volume.create("other")
    with pytest.raises(AuthenticationException):
        again.read_file("/a/b/large", token=other.token)
    assert Volume.destroy(volume.volume_id) and Volume.destroy(other.volume_id)
    with pytest.raises(NotFoundException):
        Volume.connect(volume.volume_id)


def test_a_missing_volume_is_refused():
    with pytest.raises(SandboxException, match="no volume"):
        Sandbox.create(volume_mounts={"/data": "missing"})
