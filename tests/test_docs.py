"""Holds the manual to the product. Each page's examples run in order, in one empty folder."""

import re
import shlex
import shutil

import pytest

from ascend_kernels.config import FIELDS
from ascend_kernels.problem import PROBLEM_FIELDS
from ascend_kernels.targets import ANY
from tools.doc_samples import PAGES, ROOT, SAMPLE, to_show

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SAMPLES = [sample for page in PAGES for sample in SAMPLE.finditer(page.read_text())]


def text_of(name):
    return (ROOT / name).read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, run, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text()):
        if saved := re.match(r"# file: (\S+)\n", block):
            (tmp_path / saved[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / saved[1]).write_text(block[saved.end() :])
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "sh":
            for line in block.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] == ["autotune"]:
                    result = run("", *words[1:])
                    assert result.status == (1 if "# exits 1" in line else 0), f"{line}\n{result.err}"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["arguments"])
def test_sample_output_is_the_real_one(sample, run, monkeypatch):
    monkeypatch.chdir(ROOT)
    printed = run("", *shlex.split(sample["arguments"])).out
    assert sample["shown"] == to_show(printed, sample["shown"]), "run python -m tools.doc_samples"


def test_the_readme_shows_a_shape_that_gains_and_then_the_demo_which_does_not():
    gaining, demo = SAMPLE.finditer(text_of("README.md"))
    assert "less time than" in " ".join(gaining["shown"].split())
    assert "Keep the default" in demo["shown"]
    assert f"autotune {demo['arguments']}\n" in text_of("Makefile")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / name if name else page
        if not linked.exists() or (anchor and anchor not in anchors_of(linked)):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_the_readme_gives_the_models_errors_with_sources_left_out():
    labels = ("timed rows", "mean error", "median error", "times inside their 90% range")
    columns = [re.findall(rf"^\| {label} \| (\S+) \|", text_of("docs/model.md"), re.MULTILINE) for label in labels]
    rows = [f"| {' | '.join(cells)} |\n" for cells in zip(*columns, strict=True)]
    assert rows and [row for row in rows if row not in text_of("README.md")] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of("README.md")] == []


def test_every_config_field_has_a_row_of_its_own():
    assert FIELDS.keys() - set(re.findall(r"^\| `(\w+)`(?: \(.*?\))? \|", text_of("docs/config.md"), re.M)) == set()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/search.md", [f"`{name}`" for name in PROBLEM_FIELDS]),
        ("docs/targets.md", [f"`{kernel.name}`" for kernel in ANY.kernels]),
        ("docs/targets.md", [hazard.name for kernel in ANY.kernels for hazard in kernel.hazards]),
    ],
    ids=["problem options", "kernels", "hazards"],
)
def test_the_reference_is_complete(page, names):
    assert [name for name in names if name not in text_of(page)] == []


def test_every_command_is_listed(run):
    commands = re.findall(r"^  (\w+) ", run("--help").out.partition("Commands:")[2], re.MULTILINE)
    assert "search" in commands
    assert [name for name in commands if f"| `{name}" not in text_of("docs/commands.md")] == []
