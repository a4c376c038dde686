"""Template.build and the calls around it."""

import pytest
from e2b import BuildException, Sandbox, Template, wait_for_url

PYTHON = "registry.example.com/python:lab"


def test_a_template_with_files_packages_and_a_server(tmp_path, own_template):
    (tmp_path / "site/inner").mkdir(parents=True)
    (tmp_path / "site/inner/page.txt").write_text("served")
    (tmp_path / "tool.sh").write_text("echo tool")
    recipe = (
        Template(file_context_path=tmp_path)
        .from_image(PYTHON)
        .pip_install("hoofbeat")
        .set_envs({"PATH": "/opt/bin:$PATH", "QUOTED": 'say "hi"'})
        .copy("site", "site")
        .copy("*.sh", "/opt/bin/", user="root", mode=0o755)
        .run_cmd("id -un > built-by; [[ -O site/inner/page.txt ]]")
        .set_start_cmd("cd site && python3 -m http.server 8000", wait_for_url("http://localhost:8000/inner/page.txt"))
    )
    log = []
    options = {"cpu_count": 1, "memory_mb": 384, "on_build_logs": lambda entry: log.append(entry.message)}
    built = Template.build(recipe, own_template("My_App:v1"), **options)
    assert any("Successfully installed hoofbeat" in line for line in log)
    assert Template.exists("My_App") and not Template.exists("My_App:v2")
    assert [(tag.tag, tag.build_id) for tag in Template.get_tags("My_App")] == [("v1", built.build_id)]
    assert built.template_id in [info.template_id for info in Template.list().next_items()]

    with Sandbox.create("My_App:v1", envs={"OWN": "1"}) as sandbox:
        script = 'id -un; pwd; cat built-by; hoofbeat; tool.sh; echo "$QUOTED $OWN ~=$HOME"'
        script += "; curl -s localhost:8000/inner/page.txt"
        assert sandbox.commands.run(script).stdout.splitlines() == [
            "user", "/home/user", "user", "clop clop from Python", "tool", 'say "hi" 1 ~=/home/user', "served",
        ]  # fmt: skip
        sandbox.files.write("mine", "x")
        assert sandbox.commands.run("stat -c %U mine; touch /etc/root-may", user="root").stdout == "user\n"
        assert sandbox.get_info().memory_mb == 384

    log.clear()
    Template.build(recipe, "My_App:v1", **options)
    assert "Skipping upload of 'site', already cached" in log and not any("Starting a sandbox" in line for line in log)

    Template.build(Template().from_template("My_App:v1").run_cmd("hoofbeat > derived"), own_template("derived"))
    with Sandbox.create("derived") as sandbox:
        assert sandbox.files.read("derived") == "clop clop from Python\n"


def test_a_failed_step_is_named_and_makes_no_template():
    recipe = Template().from_image(PYTHON).run_cmd("seq 200000; echo the cause; exit 7")
    with pytest.raises(BuildException, match=r"(?s)code 7.*200000\nthe cause"):
        Template.build(recipe, "broken")
    assert not Template.exists("broken")


def test_a_key_leaves_the_operators_templates_alone():
    with pytest.raises(BuildException, match="only an operator"):
        Template.build(Template().from_image(PYTHON), "python-sandbox-template")
    assert not Template.delete("python-sandbox-template")
    assert Template.exists("python-sandbox-template")


@pytest.fixture
def own_template():
    names = []
    yield lambda name: names.append(name) or name
    assert all(Template.delete(name) for name in names)
