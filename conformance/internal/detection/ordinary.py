"""An agent's everyday work: an archive, Python with threads and subprocesses, and git. Prints the seconds that it took."""
import concurrent.futures, hashlib, os, pathlib, shutil, subprocess, sys, tempfile, time

folder = tempfile.mkdtemp()
os.chdir(folder)
library = pathlib.Path(os.__file__).parent


def run(*args):
    return subprocess.run(args, check=True, stdout=subprocess.PIPE).stdout


began = time.monotonic()
run("tar", "-czf", "source.tgz", "-C", library, "asyncio", "email", "encodings", "json", "logging", "unittest")
os.mkdir("project")
run("tar", "-xzf", "source.tgz", "-C", "project")
os.chdir("project")
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    files = [path for path in pathlib.Path().rglob("*") if path.is_file()]
    sums = list(pool.map(lambda path: hashlib.sha256(path.read_bytes()).digest(), files))
    list(pool.map(lambda name: run(sys.executable, "-I", "-c", "import " + name), ["asyncio", "json", "logging", "unittest"]))
run("sh", "-c", "find . -name '*.py' | xargs grep -l import | wc -l")
for step in ["init -q", "add .", "commit -qm first", "status", "log --stat"]:
    run("git", "-c", "user.name=agent", "-c", "user.email=agent@example.com", "-c", "init.defaultBranch=main", *step.split())
print(time.monotonic() - began)
shutil.rmtree(folder)
