import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = "".join((DOCS / page).read_text() for page in ("commands.md", "replay.md", "files.md"))


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_command_lines_run(run):
    lines = "".join(blocks("sh")).splitlines()
    assert lines
    for line in lines:
        ran = run(line.removeprefix("streamkde "))
        assert ran.status == 0, (line, ran.err)


def test_the_python_example_runs(run):
    (example,) = blocks("python")
    exec(example, {})
    pyplot.close("all")
    assert Path("shop.html").exists()
    assert Path("amount.png").exists()


def test_every_option_is_described(run):
    for command in ("replay", "predict", "inspect", "merge"):
        flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", run(f"{command} --help").out, re.MULTILINE)
        assert flags
        assert [flag for flag in flags if flag not in MANUAL] == []
