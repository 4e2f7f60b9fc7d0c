import json
import os
import subprocess
import sys

import pytest

from locations import ROOT

NAME = "café 层"


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path, options):
    table = json.loads((ROOT / "tests/data/format-1/table.json").read_text())
    for entry in table["groups"][0]["entries"]:
        entry["kernel"] = NAME
    (tmp_path / "table.json").write_text(json.dumps(table))
    words = [sys.executable, "-m", "autotune", "lookup", tmp_path, "--shape", "7x512x1024", *options]
    out = subprocess.run(words, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True).stdout
    assert json.loads(out)["kernel"] == NAME if options else "café \\u5c42" in out.decode("cp1252")
