import shutil

import pytest
from playwright.sync_api import sync_playwright

import autotune
from report_pages import HOSTILE

WEAK = {"base_m": 32, "base_n": 64, "base_k": 64}  # a baseline that is easy to beat, whatever the chip's constants
MODEL = """{"architectures": ["LlamaForCausalLM"], "hidden_size": 256, "intermediate_size": 512, "vocab_size": 1536,
"num_attention_heads": 4, "num_hidden_layers": 2, "torch_dtype": "bfloat16"}"""


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    shapes = [
        {"name": HOSTILE, "m": {"from": 200, "to": 260}, "k": 512, "n": 1024, "search": {"baseline": WEAK}},
        {"name": "kept", "m": 64, "k": 256, "n": 512, "search": {"min_gain": "90%"}},
        {"name": "kept", "m": 512, "k": 256, "n": 512, "search": {"min_gain": "90%"}},
    ]
    return autotune.sweep({"shapes": shapes}, out=tmp_path_factory.mktemp("swept"), jobs=1).out


@pytest.fixture(scope="session")
def modelled(tmp_path_factory):
    home = tmp_path_factory.mktemp("modelled")
    (home / "tiny-llama.json").write_text(MODEL)
    model = {"config": home / "tiny-llama.json", "tokens": [16, 256]}
    return autotune.sweep(model=model, dtype="mxfp8", baseline=WEAK, out=home / "out", jobs=1)


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "copy")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    """Opens a folder's report. The test fails if the page logs an error or asks for anything but itself."""
    pages, trouble = [], []

    def opened(folder, fragment="", **device):
        pages.append(page := browser.new_context(offline=True, **device).new_page())
        page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        page.goto((folder / "report.html").as_uri() + fragment)
        return page

    yield opened
    for page in pages:
        page.context.close()
    assert trouble == []
