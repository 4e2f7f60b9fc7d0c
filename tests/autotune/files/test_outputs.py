"""No command loses an input, or a file in its folder that it did not write."""

from pathlib import Path

import pytest

import autotune
from autotune.files.outputs import output_folder
from hwmodel.support.errors import InputError
from input_samples import OP_SUMMARY

SEARCH = "search --shape 8 64 64 --trials 2 --out own"
CANDIDATES = "m,k,n,base_m,base_n,base_k,kernel_us\n64,256,512,64,64,128,5\n"


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "best_configs.py", "forward_pass.csv", "table.json"])
def test_a_users_file_is_refused_before_anything_is_made(run, name):
    put(f"own/{name}")
    before, refused = contents(), run(SEARCH)
    assert (refused.status, name in refused.err, "--overwrite" in refused.err, contents()) == (2, True, True, before)


def test_overwrite_replaces_results_and_leaves_other_files(run):
    others = ["own/notes.txt", "own/leaderboards/m8_k64_n64_mxfp8_0123abcd.csv"]
    for name in ("own/summary.csv", *others):
        put(name)
    assert [run(f"{SEARCH} --overwrite").status, run(SEARCH).status] == [0, 0]
    assert [Path(name).read_text() == "mine" for name in ("own/summary.csv", *others)] == [False, True, True]
    put("own/report.html")
    assert [run(words).status for words in (SEARCH, "report own", "report own --overwrite")] == [2, 2, 0]


def test_measurements_added_to_a_leaderboard_are_never_lost(run):
    put("s.yaml", "shapes: [8x64x64]\ntrials: 2")
    run("sweep s.yaml --out t")
    (board,) = Path("t/leaderboards").iterdir()
    header, *rows = board.read_text().splitlines()
    put(board, edited := "\n".join([f"{header},kernel_us", *(f"{row},1.5" for row in rows), ""]))
    assert "changed since autotune wrote it" in run("sweep s.yaml --out t").err
    assert run("sweep s.yaml --out t --measurements", board).status == 0
    assert autotune.load_table("t").lookup(m=8, k=64, n=64).source == "measured"
    assert run("search --shape 9 64 64 --trials 2 --out t --overwrite").status == 0
    assert board.read_text() == edited


@pytest.mark.parametrize(
    "words",
    [
        "sweep summary.csv --out . --overwrite",
        "sweep s.yaml --out . --overwrite",
        "sweep --out . --overwrite c.csv --measurements summary.csv",
        "score c.csv --out c.csv",
        "score c.csv --out link.csv",
        "import op_summary.csv --out op_summary.csv",
        "calibrate c.csv --chip chip.yaml --out chip.yaml",
        "explain --shape 8 64 64 --chip chip.yaml --trace chip.yaml",
    ],
)
def test_an_input_is_never_replaced(run, words):
    texts = {"summary.csv": CANDIDATES, "c.csv": CANDIDATES, "op_summary.csv": OP_SUMMARY}
    for name, text in (texts | {"s.yaml": "shapes: summary.csv", "chip.yaml": "base: 950pr"}).items():
        put(name, text)
    Path("link.csv").symlink_to("c.csv")
    before, refused = contents(), run(words)
    assert (refused.status, "is an input" in refused.err, contents()) == (2, True, before)


def test_verify_keeps_data_files_that_it_did_not_write(run):
    put("d/input/input_a.bin")
    words = "verify --shape 8 64 64 --data d"
    assert (run(words).status, Path("d/input/input_a.bin").read_text()) == (2, "mine")
    assert [run(f"{words} --overwrite").status, run(words).status] == [0, 0]


def test_a_file_that_is_edited_during_the_work_stays(tmp_path):
    with output_folder(tmp_path, ["a"]) as folder, pytest.raises(InputError, match="changed since"):
        folder.write({"a": "first"})
        put(tmp_path / "a")
        folder.write({"a": "second"})
    assert (tmp_path / "a").read_text() == "mine"


def test_a_run_that_dies_still_owns_its_files(tmp_path):
    for name in ("a", "b"):
        with pytest.raises(KeyboardInterrupt), output_folder(tmp_path, [name]) as folder:
            folder.write({name: "ours"})
            put(tmp_path / ".saved/written", (tmp_path / ".saved/written").read_text() + '\n["c", "01')
            raise KeyboardInterrupt
    with output_folder(tmp_path, ["a", "b"], inputs=[]) as folder:
        folder.remove_unchanged(["a", "b"])
    assert [path.name for path in tmp_path.iterdir()] == [".saved"]
