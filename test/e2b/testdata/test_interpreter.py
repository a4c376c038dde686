"""Runs every method that E2B's code interpreter adds to a sandbox, with the sync client and the async one."""

import base64
import sys
import time

import e2b
import e2b_code_interpreter as interpreter
import pytest
from spy import Spy, public_methods, report


@pytest.fixture(scope="module")
def shared(flavour):
    sdk = Spy(interpreter.Sandbox if flavour == "sync" else interpreter.AsyncSandbox, set())
    sandbox = sdk.create(timeout=1800, envs={"GREETING": "hello there"})
    yield sandbox._target
    sandbox.kill()


@pytest.fixture
def sdk(flavour, called):
    return Spy(interpreter.Sandbox if flavour == "sync" else interpreter.AsyncSandbox, called)


def value(box, code, **opts):
    execution = box.run_code(code, **opts)
    assert execution.error is None
    return execution.text


def printed(box, code, **opts):
    execution = box.run_code(code, **opts)
    assert execution.error is None
    return "".join(execution.logs.stdout)


def test_state_and_errors(box):
    first = box.run_code("x = 41")
    second = box.run_code("x + 1")
    assert (first.text, second.text, second.execution_count) == (None, "42", first.execution_count + 1)
    assert value(box, "'text'") == "text"
    errors = []
    error = box.run_code("def fail():\n    raise ValueError('no')\nfail()", on_error=errors.append).error
    assert (error.name, error.value, errors) == ("ValueError", "no", [error])
    assert "in fail" in error.traceback and "\x1b" not in error.traceback
    assert printed(box, "print('é\\u2028' * 50000)") == "é\u2028" * 50000 + "\n"
    assert printed(box, "!id -un; pwd").split() == ["user", "/home/user"]


def test_output_comes_while_the_cell_runs(box):
    seen, path = [], f"/tmp/seen-{time.time_ns()}"

    def on_stdout(message):
        seen.append(message.line)
        return box._target.files.write(path, "")

    code = f"import os, sys\nprint('out')\nwhile not os.path.exists({path!r}): pass\nprint('err', file=sys.stderr)\n7"
    box.run_code(code, on_stdout=on_stdout, on_stderr=seen.append, on_result=seen.append, timeout=60)
    assert (seen[0], seen[1].line, seen[1].error, seen[2].text) == ("out\n", "err\n", True, "7")


def test_tables_and_json(box):
    frame = "pd.DataFrame({'n': [1.5, None], 'day': pd.to_datetime(['2026-01-02', None]), 7: ['a', 'b']})"
    [table] = box.run_code(f"import pandas as pd, numpy as np; {frame}").results
    assert table.data == {"n": [1.5, None], "day": ["2026-01-02T00:00:00", None], "7": ["a", "b"]}
    assert table.is_main_result and "<table" in table.html
    [large] = box.run_code("pd.DataFrame({'n': range(1_000_001)})").results
    assert large.data is None and "<table" in large.html
    assert box.run_code("{'a': np.arange(2), 'b': [np.nan]}").results[0].json == {"a": [0, 1], "b": [None]}
    for code in "[object()]", "loop = []; loop.append(loop); loop":
        assert box.run_code(code).results[0].formats() == ["text"]
    [other] = box.run_code("display({'text/markdown': '# A', 'text/csv': '1,2'}, raw=True)").results
    assert (other.markdown, other.extra, other.is_main_result) == ("# A", {"text/csv": "1,2"}, False)


PLOT = "import matplotlib.pyplot as plt; plt.bar(['east', 'west'], [42, 5]); plt.title('Sales'); plt.show()"


def test_images(box):
    [figure] = box.run_code(PLOT).results
    assert base64.b64decode(figure.png).startswith(b"\x89PNG") and figure.chart is None
    assert box.run_code("from PIL import Image; Image.new('RGB', (2, 2))").results[0].png


def test_chart_data_where_python_has_e2b_charts(sdk, own):
    [figure] = own(sdk.create(envs={"PYTHONPATH": "/opt/charts"})).run_code(PLOT).results
    assert (figure.chart.type, figure.chart.title) == ("bar", "Sales")
    assert [(bar.label, bar.value) for bar in figure.chart.elements] == [("east", 42), ("west", 5)]


def test_contexts(box):
    box.files.make_dir("/tmp/other")
    context = box.create_code_context(cwd="/tmp/other")
    assert (context.language, context.cwd) == ("python", "/tmp/other")
    assert value(box, "import os; only_here = 1; os.getcwd()", context=context) == "/tmp/other"
    assert box.run_code("only_here").error.name == "NameError"
    assert [c.cwd for c in box.list_code_contexts()] == ["/home/user", "/tmp/other"]

    box.restart_code_context(context)
    again = box.run_code("only_here", context=context)
    assert (again.error.name, again.execution_count, again.logs.stderr) == ("NameError", 1, [])
    box.remove_code_context(context)
    assert context.id not in [c.id for c in box.list_code_contexts()]
    with pytest.raises(e2b.NotFoundException, match="no such context"):
        box.run_code("1", context=context)
    with pytest.raises(e2b.NotFoundException, match="no kernel for r: it has kernels for: bash, python, typescript"):
        box.create_code_context(language="r")


@pytest.mark.parametrize(
    ("language", "assign", "show", "fail", "spin"),
    [
        (
            "python",
            "import os; kept = 7",
            "print(kept, os.getenv('GREETING'), os.getenv('OWN', ''))",
            "1 / 0",
            "while True: pass",
        ),
        ("bash", "kept=7", 'echo "$kept $GREETING $OWN"', "false", "sleep 999"),
        (
            "javascript",
            "const kept = require('fs').existsSync('/home/user') && 7",
            "console.log(kept, process.env.GREETING, process.env.OWN ?? '')",
            "throw new Error('no')",
            "while (true) {}",
        ),
        (
            "typescript",
            "const kept: number = await Promise.resolve(7)",
            "console.log(kept, process.env.GREETING, process.env.OWN ?? '')",
            "throw new Error('no')",
            "while (true) {}",
        ),
    ],
    ids=["python", "bash", "javascript", "typescript"],
)
def test_language_with_variables_and_a_timeout(box, language, assign, show, fail, spin):
    printed(box, assign, language=language)
    assert printed(box, show, language=language, envs={"OWN": "it's\t$1!"}) == "7 hello there it's\t$1!\n"
    assert box.run_code(fail, language=language).error
    with pytest.raises(e2b.TimeoutException):
        box.run_code(spin, language=language, timeout=2)
    for _ in range(20):
        assert printed(box, show, language=language) == "7 hello there \n"
    if language != "python":
        box.remove_code_context(next(c for c in box.list_code_contexts() if c.language == language))


def test_pip_installs_for_the_running_kernel(sdk, own):
    box = own(sdk.create())
    assert value(box, "!pip install hoofbeat\nimport hoofbeat; hoofbeat.beats(2)") == "clop clop"


def test_state_outlives_a_pause_and_reaches_a_fork(sdk, own):
    box = own(sdk.create())
    box.run_code("numbers = [1]")
    box.run_code("let kept = 5", language="js")
    assert box.pause() is True
    box.connect()
    assert value(box, "numbers.append(2); numbers") == "[1, 2]"
    assert value(box, "kept", language="js") == "5"
    [fork] = box.fork(count=1)
    assert value(own(fork), "numbers.append(3); numbers") == "[1, 2, 3]"
    assert value(box, "numbers") == "[1, 2]"
    assert box.commands.list() == []


def test_out_of_memory(sdk, own):
    box = own(sdk.create())
    error = box.run_code("blocks = []\nwhile True: blocks.append(b'x' * (8 << 20))").error
    assert error.name == "DeadKernelError" and "out of memory" in error.value
    after = box.run_code("'blocks' in dir()")
    assert after.text == "False" and "new kernel" in after.logs.stderr[0]


def test_an_image_with_no_kernel(sdk, own):
    with pytest.raises(e2b.NotFoundException, match="no kernel for python.*Use the template code-interpreter"):
        own(sdk.create("base")).run_code("1")


def test_every_method_was_run(flavour, proven, capsys):
    methods = public_methods([sys.modules[f"e2b_code_interpreter.code_interpreter_{flavour}"]], inherited=False)
    assert "Sandbox.run_code" in methods
    with capsys.disabled():
        report(f"code interpreter, {flavour}", methods, proven[flavour], unsupported={})
