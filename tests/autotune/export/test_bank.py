"""`export --format cann-bank`, on tables whose entries are set by hand."""

import json
from copy import deepcopy
from pathlib import Path

import pytest

import autotune
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import cann
from ascend_kernels.targets.cann.bank import key_id, key_of

FILE = Path("bank/Ascend910B3/unified_bank/Ascend910B3_20_AiCore_MatMulV3_runtime_kb.json")
TILE = {"base_m": 128, "base_n": 128, "base_k": 64, "k_l1_a": 256, "order": "row_runs"}
MEASURED = {"source": "measured", "time_us": [80.0, 80.0], "default_us": [100.0, 100.0]}
PREDICTED = MEASURED | {"source": "model"}


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    autotune.sweep(shapes=[[32, 256, 256]], dtype="bf16", chip="910b3", target="cann", trials=1, out=folder)
    return json.loads((folder / "table.json").read_text())


@pytest.fixture
def export(blank, run, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("TUNE_BANK_PATH", "ASCEND_CACHE_PATH"):
        monkeypatch.delenv(name, raising=False)

    def export_groups(*groups, options="--json"):
        Path("table.json").write_text(json.dumps(blank | {"groups": [blank["groups"][0] | each for each in groups]}))
        return run(f"export table.json --format cann-bank --out bank {options}")

    return export_groups


def group(m=2048, m_max=None, kernel=cann.BASE, config=TILE, entry=MEASURED, **options):
    problem = make_problem(**{"m": m, "k": 4096, "n": 2048, "dtype": "bf16", "chip": "910b3"} | options)
    whole = kernel.default(problem) if config is None else kernel.complete(problem, config)
    fields = {"m_min": m, "m_max": m_max or m, "kernel": kernel.name, "config": whole, "m_fields": []}
    fields |= {"tiling_data": kernel.tiling_data(problem, whole), "workspace_bytes": 0}
    stated = {name: value for name, value in problem.to_dict().items() if name != "m"}
    return {"names": ["layer"], "problem": stated, "entries": [fields | deepcopy(entry)]}


def lines(path=FILE):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_an_entry_is_one_line_under_its_key_and_the_setting_is_printed(export):
    one = group(m=4096, n=6144)
    result = export(one, options="")
    assert result.out.splitlines()[-1] == f"export TUNE_BANK_PATH={Path('bank').resolve()}"
    [line] = lines()
    assert (line["id"], line["op"], line["version"]) == (513325055, "MatMulV3", 0)
    assert line["knowledge"] == one["entries"][0]["tiling_data"] and len(line["knowledge"]) == 23
    assert line["info_dict"]["trans_b_flag"] is True and line["info_dict"]["aub_double_num"] == 1.0


def test_a_range_of_m_takes_two_lines_for_every_16_values(export):
    assert export(group(m=2020, m_max=2048)).json["written"] == 4
    keys = [(line["info_dict"]["m"], line["info_dict"]["m_align_flag"]) for line in lines()]
    assert keys == [(2032, False), (2032, True), (2048, False), (2048, True)]


SPLIT = {"kernel": cann.SPLIT_K, "config": {"held": "b", "l0c_buffers": 2}}
QUANT = {"kernel": cann.QUANT, "config": TILE | {"order": "blocks:1x16"}, "m": 64, "dtype": "w8a8"}
CHECKED = MEASURED | {"checked": True}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"config": None}, "as fast"),
        ({"entry": MEASURED | {"time_us": [100.0, 100.0]}}, "as fast"),
        ({"entry": PREDICTED, "config": TILE | {"cores": 2}}, "as fast"),  # it beat a baseline of the user's
        ({"entry": PREDICTED | {"default_us": [None, None]}, "m": 64}, "unknown"),
        ({"entry": PREDICTED, "m": 64}, "unknown"),
        ({"entry": MEASURED | {"default_us": [None, None]}}, "unknown"),
        ({"entry": CHECKED, "k": 4099}, "wrong sums"),
        (SPLIT, "checked"),
        (QUANT, "checked"),
        (QUANT | {"entry": PREDICTED | {"checked": True}}, "unknown"),
        # tf32 shares the key, and has these rows repacked, which does not go with shuffle_k.
        ({"dtype": "fp32", "k": 4104, "config": TILE | {"base_k": 32, "k_l1_a": 128, "shuffle_k": True}}, "illegal"),
        ({"m": 64, "entry": MEASURED | {"time_us": [99.0, 99.0]}}, "as fast"),  # within the noise of a device
    ],
)
def test_an_entry_is_left_out_for_its_reason(export, options, reason):
    facts = export(group(**options)).json
    assert (facts["written"], facts["left_out"], facts["setting"]) == (0, 1, None)
    assert reason in next(iter(facts["reasons"]))
    assert not Path("bank").exists()


def test_a_predicted_gain_is_written(export):
    facts = export(group(m=640, n=1152, entry=PREDICTED, config=TILE | {"base_m": 160, "base_n": 128})).json
    assert (facts["written"], facts["measured"]) == (1, 0)


def test_checked_measurements_admit_split_k_and_w8a8(export):
    assert export(group(**SPLIT, k=4099, entry=CHECKED), group(**QUANT, entry=CHECKED)).json["written"] == 2
    assert lines()[0]["knowledge"]["tilingEnable"] == 3
    [line] = lines(FILE.with_name(FILE.name.replace("MatMulV3", "QuantBatchMatmulV3")))
    assert len(line["knowledge"]) == 28 and line["info_dict"]["reserved_bool"] is True
    assert [line["knowledge"][name] for name in ("n_dim", "n_l0", "k_l0", "k_al1")] == [16, 8, 2, 8]


def test_fp16_and_bf16_share_one_line_and_a_measurement_decides_it(export):
    shape = {"m": 640, "n": 1152}
    hopeful = group(**shape, entry=PREDICTED, config=TILE | {"base_m": 160})
    assert export(hopeful, group(**shape, dtype="fp16", config=None)).json["written"] == 0
    assert export(hopeful, group(**shape, dtype="fp16")).json["written"] == 1
    assert lines()[0]["knowledge"]["baseM"] == 128


def test_an_existing_bank_keeps_its_other_lines(export):
    export(group(), group(n=4096))
    foreign = '{"id": 1, "info_dict": {"newer": "key"}, "knowledge": {}, "op": "MatMulV3", "version": 0}'
    other = FILE.read_text().splitlines()[1]
    FILE.write_text(FILE.read_text().replace('"m":2048', '"m":2048.0', 1))
    FILE.write_bytes(b"\xef\xbb\xbf" + f"{foreign}\n\n{FILE.read_text()}".replace("\n", "\r\n").encode())
    result = export(group(config=TILE | {"base_m": 96}), group(n=4096, config=None), options="")
    assert "2 were kept and 1 replaced" in result.out and "1 earlier entries" in result.out
    assert FILE.read_text().splitlines()[:2] == [foreign, other]
    assert [line["knowledge"].get("baseM") for line in lines()] == [None, 128, 96]


def test_a_broken_bank_is_refused_and_left_as_it_is(export):
    FILE.parent.mkdir(parents=True)
    FILE.write_text('{"id": 1,\n')
    result = export(group())
    assert result.status == 2 and "line 1: not a bank entry" in result.err
    assert FILE.read_text() == '{"id": 1,\n'


def test_a_key_whose_hash_is_taken_is_left_out(export, monkeypatch):
    assert key_id(key_of(make_problem(**group()["problem"], m=2048))) != 7
    monkeypatch.setattr("autotune.export.bank.folder.key_id", lambda key: 7)
    facts = export(group(), group(n=4096)).json
    assert facts["written"] == len(lines()) == 1 and "same hash" in next(iter(facts["reasons"]))


def test_it_names_a_bank_that_will_be_hidden_and_shapes_out_of_reach(export):
    usual = Path("home/Ascend/cann/data/aoe/custom/op").resolve()
    (usual / "Ascend910B3/unified_bank").mkdir(parents=True)
    (usual / "Ascend910B3/unified_bank" / FILE.name).touch()
    facts = export(group(), group(m=500, m_max=512, n=4096, entry=PREDICTED, config=None)).json
    assert facts["hidden_banks"] == [str(usual)]
    [shape] = facts["probably_matmul_v2"]
    assert "n=4096" in shape and shape.endswith("m 500 to 512")


@pytest.mark.parametrize(("measured_m", "written"), [(1312, 0), (8192, 1)])
def test_a_prediction_yields_to_a_device_that_found_no_gain_nearby(export, measured_m, written):
    shape = {"k": 2048, "n": 1024}
    found = autotune.search(m=1296, **shape, dtype="bf16", chip="910b3", target="cann").recommended
    predicted = group(m=1296, config=found.config, entry=PREDICTED, **shape)
    kept = group(m=measured_m, config=None, entry=CHECKED | {"time_us": [100.0, 100.0]}, **shape)
    assert export(predicted | {"entries": predicted["entries"] + kept["entries"]}).json["written"] == written
