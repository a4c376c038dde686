"""Lists a tree of files in the work folder and in /tmp. With the argument "make", it first creates them."""
import os
import stat
import sys
import zlib

ROOTS = ["tree", "/tmp/tree"]
FILES = {"private": 0o600, "program": 0o755, "read-only": 0o400, "a name with spaces": 0o664, "sealed/inside": 0o644}
FOLDERS = {"sealed": 0o555, "empty": 0o750}


def paths(root):
    return sorted(os.path.join(folder, name) for folder, folders, files in os.walk(root) for name in folders + files)


def make(root):
    for name in FOLDERS:
        os.makedirs(f"{root}/{name}")
    for name in FILES:
        with open(f"{root}/{name}", "wb") as file:
            file.write(os.urandom(100_000))
    os.link(f"{root}/private", f"{root}/hard-link")
    for name, target in {"relative": "sealed/inside", "absolute": "/etc/passwd", "dangling": "../nothing"}.items():
        os.symlink(target, f"{root}/{name}")
    for day, (name, mode) in enumerate({**FILES, **FOLDERS}.items()):
        os.chmod(f"{root}/{name}", mode)
        os.utime(f"{root}/{name}", (1_500_000_000 + day * 86400,) * 2)


def describe(path):
    info = os.lstat(path)
    if stat.S_ISLNK(info.st_mode):
        return f"-> {os.readlink(path)}"
    text = f"{stat.filemode(info.st_mode)} owner {info.st_uid} modified {int(info.st_mtime)}"
    if stat.S_ISREG(info.st_mode):
        with open(path, "rb") as file:
            text += f" links {info.st_nlink} checksum {zlib.crc32(file.read())}"
    return text


for root in ROOTS:
    if sys.argv[1:] == ["make"]:
        make(root)
    for path in paths(root):
        print(path, describe(path))
