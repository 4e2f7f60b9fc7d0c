import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

import autotune
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import find_kernel
from ascend_kernels.targets.cann_samples.structs import DENSE_STRUCT, HIF8_STRUCT, MX_STRUCT, packed_tiling

HOSTILE = 'q"k */ ??/\n#error x\r\'\'\' """ {{ 7*7 }} 层\\'
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
JOBS = {
    "mxfp8": {},
    "bf16": {"dtype": "bf16"},
    "catlass": {"dtype": "fp16", "chip": "910b3", "space": {"kernel": ["pingpong"]}},
    "catlass-950": {"dtype": "fp16", "space": {"kernel": ["pingpong"], "base_n": [128]}},
    "pypto": {"dtype": "fp16", "chip": "910b3", "target": "pypto", "space": {"base_n": [128]}},
    "ascendc": {"dtype": "fp16", "chip": "910b3", "target": "ascendc", "space": {"base_n": [128]}},
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Small sweeps whose layer has a hostile name."""
    folder, made = tmp_path_factory.mktemp("tables"), {}

    def table_of(job):
        if job not in made:
            shapes = [{"m": {"from": 1, "to": 40}, "k": 4096, "n": 256}]
            made[job] = autotune.sweep(JOBS[job] | {"shapes": shapes}, out=folder / job).table.data
            made[job]["groups"][0]["names"] = [HOSTILE]
        return json.loads(json.dumps(made[job]))

    return table_of


def export(run, data, format, *more):
    Path("table.json").write_text(json.dumps(data))
    return run(f"export table.json --format {format} --out exported", *more)


def build(source):
    Path("main.cpp").write_text(source)
    subprocess.run(["g++", "-std=c++11", "-Wall", "-Wextra", "-Werror", "main.cpp", "-o", "main"], check=True)


def launch(*arguments, tiling=""):
    environment = os.environ | {"AUTOTUNE_TILING": tiling}
    command = ["./main", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.splitlines()


def build_launcher(struct):
    types = {"isHf32": "bool"} | dict.fromkeys(("stepK", "nBufferNum", "dbL0c", "l1BufferNum", "l0cDB"), "uint8_t")
    members = "".join(f"{types.get(name, 'uint32_t')} {name};" for name in struct.fields)
    prints = "".join(f'printf(" %u", unsigned(t.{name}));' for name in struct.fields)
    build(f"""#include "exported"
        struct alignas(8) Tiling {{ {members} }};
        int main(int, char** v) {{
            int m = atoi(v[1]); Tiling t{{}};
            const char* best = autotune::BestKernel(m, 4096, 256, false, true);
            printf("%s %d %d\\n", best ? best : "null", int(autotune::WorkspaceBytes(best)),
                autotune::Serves("bf16", 32));
            if (autotune::Lookup(m, 4096, 256, false, true, v[2], t)) {{ {prints} }}
        }}""")


@needs_compiler
@pytest.mark.parametrize(("job", "struct"), [("mxfp8", MX_STRUCT), ("bf16", DENSE_STRUCT)])
def test_header_answers_as_the_python_lookup_does_and_reads_a_tiling_file(run, tables, job, struct):
    assert export(run, tables(job), "cann-samples").status == 0
    build_launcher(struct)
    table = autotune.load_table("table.json")
    for m in {entry[end] for entry in table.groups[0].entries for end in ("m_min", "m_max")}:
        entry = table.lookup(m=m, k=4096, n=256)
        best, fields = launch(m, entry.kernel)
        workspace = 28 * 2**20 if entry.kernel == "streamk" else 0
        assert best == f"{entry.kernel} {workspace} {int(job == 'bf16')}"
        assert [int(word) for word in fields.split()] == [entry.tiling_data[name] for name in struct.fields]
        assert launch(m, "another_program") == [best]
    (miss,) = launch(41, "swat")
    assert miss.startswith("null ")

    problem = make_problem(m=999, k=4096, n=256, dtype=job)
    kernel = find_kernel(problem, "swat")
    tiling = kernel.tiling_data(problem, kernel.default(problem))
    packed = packed_tiling(kernel, tiling)
    Path("tiling.bin").write_bytes(packed)
    _, echo, fields = launch(999, "swat", tiling="tiling.bin")
    assert (echo, fields.split()) == (f"[autotune] tiling {packed.hex()}", [str(each) for each in tiling.values()])
    assert launch(998, "swat", tiling="tiling.bin") == launch(999, "swat", tiling="missing.bin") == [miss]
    for wrong_size in (packed[:-1], packed + b"\0"):
        Path("tiling.bin").write_bytes(wrong_size)
        assert launch(999, "swat", tiling="tiling.bin") == [miss]


@needs_compiler
def test_ascendc_header_gives_each_ms_own_tiling_to_both_kinds_of_struct(run, tables):
    data = tables("ascendc")
    assert export(run, data, "ascendc").status == 0
    group = data["groups"][0]
    names = group["entries"][0]["tiling_data"]
    setters = "".join(f'void set_{name}(int value) {{ printf("{name}=%d\\n", value); }}' for name in names)
    prints = "".join(f'printf("{name}=%d\\n", p.{name});' for name in names)
    build(f"""#include <cstdio>\n#include <cstdlib>\n#include "exported"
        struct Tiling {{ {setters} }};
        struct Plain {{ int32_t {", ".join(names)}; }};
        int main(int, char** v) {{
            Tiling t; Plain p{{}}; int m = atoi(v[1]);
            if (autotune::SetTiling(m, 4096, 256, false, true, p)) {{ {prints} }}
            if (autotune::SetTiling(m, 4096, 256, false, true, t)) puts(autotune::FormatOfA(m, 4096, 256, false, true));
        }}""")
    for entry in group["entries"]:
        for m in (entry["m_min"], entry["m_max"]):
            problem = make_problem(m=m, **group["problem"])
            tiling = find_kernel(problem, entry["kernel"]).tiling_data(problem, entry["config"])
            format_a = "VECTOR" if entry["config"]["algorithm"] == "gemv" else "ND"
            assert launch(m) == [f"{name}={value}" for name, value in tiling.items()] * 2 + [format_a]
    assert launch(41) == []


def test_catlass_aliases(run, tables):
    data = tables("catlass")
    assert export(run, data, "catlass").status == 0
    text, config = Path("exported").read_text(), data["groups"][0]["entries"][0]["config"]
    assert "using L1TileShape = GemmShape<{base_m}, {base_n}, {k_l1_a}>;".format_map(config) in text
    assert "using MatmulKernel = Gemm::Kernel::BasicMatmul<BlockMmad, BlockEpilogue, BlockScheduler>;" in text
    assert "#error" not in text


def test_pypto_module_gives_the_calls_arguments(run, tables):
    data = tables("pypto")
    assert export(run, data, "pypto").status == 0
    found = runpy.run_path("exported")["cube_tile_shapes"](m=40, k=4096, n=256)
    assert found == data["groups"][0]["entries"][-1]["tiling_data"]


def test_python_module_keeps_names_as_text(run, tables):
    assert export(run, tables("mxfp8"), "python", "--dtype", "mxfp8", "--chip", "950pr", "--json").json["complete"]
    assert runpy.run_path("exported")["TABLE"].groups[0].names == [HOSTILE]


@pytest.mark.parametrize(("job", "arch"), [("catlass", "A2"), ("catlass-950", "ASCEND_950")])
def test_mstuner_space_holds_our_candidates_for_its_architecture(run, tables, monkeypatch, job, arch):
    data = tables(job)
    assert export(run, data, "mstuner").status == 0
    catlass, manifest = MagicMock(GemmOperation=dict), []
    catlass.OperationRegistry.register_high_priority.return_value = lambda function: function
    for name in ("library", "gemm_operation", "manifest"):
        monkeypatch.setitem(sys.modules, name, catlass)
    runpy.run_path("exported")["register"](manifest)
    assert catlass.OperationRegistry.register_high_priority.call_args.args[1] == [getattr(catlass.ArchTag, arch)]
    group = data["groups"][0]
    tiles = [
        [each["config"][n] for n in ("base_m", "base_n", "k_l1_a")] for each in group["entries"] + group["candidates"]
    ]
    assert manifest
    assert all(operation["l1_tile_shape"] in tiles for operation in manifest)


def test_mstuner_gets_its_kernel_where_another_one_wins(run):
    run("search --shape 300 512 1024 --dtype fp16 --chip 910b3 --set kernel=pingpong,preload --out out")
    data = autotune.load_table("out").data
    (group,) = data["groups"]
    group["entries"][0] |= next(each for each in group["candidates"] if each["kernel"] == "preload")
    assert export(run, data, "mstuner").status == 0


def test_what_cannot_be_expressed_is_refused(run, tables):
    mixed, illegal, edited = tables("mxfp8"), tables("mxfp8"), tables("mxfp8")
    mixed["groups"] += tables("bf16")["groups"]
    illegal["groups"][0]["entries"][0]["config"]["cores"] = 33
    edited["groups"][0]["entries"][0]["tiling_data"]["baseM"] = "1}; evil"
    for data, format, words in [
        (tables("mxfp8"), "pypto", "which pypto does not have"),
        (tables("mxfp8"), "mstuner", "no mxfp8 kernel"),
        (tables("mxfp8"), "cutlass", "did you mean 'catlass'"),
        (mixed, "cann-samples", "pick one with --dtype: bf16, mxfp8"),
        (illegal, "cann-samples", "is illegal: R1 range: cores is 33"),
        (edited, "cann-samples", "tiling_data that its config does not give"),
    ]:
        result = export(run, data, format)
        assert (result.status, words in result.err, Path("exported").exists()) == (2, True, False), result.err
    assert export(run, mixed, "cann-samples", "--dtype", "bf16").status == 0


@pytest.mark.parametrize("name", ["", "name: my chip"])
def test_a_table_exports_without_its_chip_file(run, name):
    Path("chip.yaml").write_text(f"base: 950pr\n{name}\nconstants: {{cores: 12, l0c_bytes: 524288}}")
    data = autotune.sweep(shapes=[[512, 64, 512]], chip="chip.yaml", space={"base_m": [512]}, out="out").table.data
    Path("chip.yaml").unlink()
    assert export(run, data, "cann-samples", "--chip", "chip.yaml").status == 0
    assert "kCores = 12;" in Path("exported").read_text()
    del data["groups"][0]["hardware"]  # as 0.1.0 wrote it, which says too little of a chip with a name of its own
    assert export(run, data, "cann-samples").status == (2 if name else 0)


def test_a_format_takes_its_own_targets_shapes_and_says_so(run, tables):
    mixed = tables("pypto")
    mixed["groups"] += tables("ascendc")["groups"]
    assert export(run, mixed, "ascendc").out.startswith("left out 1 of 2 shapes")


@pytest.mark.parametrize(("job", "format"), [("mxfp8", "cann-samples"), ("catlass", "mstuner")])
def test_a_config_without_a_newer_field_exports_the_same(run, tables, job, format):
    data = tables(job)
    export(run, data, format)
    whole = Path("exported").read_text()
    for each in data["groups"][0]["entries"] + data["groups"][0]["candidates"]:
        del each["config"]["preload"]
    assert (export(run, data, format).status, Path("exported").read_text()) == (0, whole)


def swept(shape, **job):
    return autotune.sweep(shapes=[shape], trials=20, out="out", **job).table.data


@needs_compiler
@pytest.mark.parametrize(("dtype", "struct"), [("tf32", DENSE_STRUCT), ("int8", DENSE_STRUCT), ("hif8", HIF8_STRUCT)])
def test_the_edit_that_a_header_shows_works_as_it_stands(run, dtype, struct):
    data = swept([64, 256, 512], dtype=dtype)
    assert export(run, data, "cann-samples").status == 0
    edit = "\n".join(line[2:] for line in Path("exported").read_text().splitlines() if line.startswith("//     "))
    build(f"""#include "exported"
        namespace platform_ascendc {{ struct PlatformAscendCManager {{
            static PlatformAscendCManager* GetInstance() {{ static PlatformAscendCManager one; return &one; }}
            uint32_t GetCoreNumAic() {{ return 32; }}
        }}; }}
        int main(int, char** v) {{
            struct {{ uint32_t {", ".join(struct.fields)}; }} tilingData{{}};
            uint64_t m = atoi(v[1]), k = 256, n = 512; bool transA = false, transB = true;
            {edit.replace("/* the", "tilingData.baseK = 7; /* the")}
            printf("%u", tilingData.baseK);
        }}""")
    assert (launch(64), launch(65)) == ([str(data["groups"][0]["entries"][0]["config"]["base_k"])], ["7"])


def test_a_stored_tf32_table_exports_whatever_it_holds_in_unread_fields(run):
    data = swept([64, 256, 512], dtype="tf32", rounding="even")
    data["groups"][0]["entries"][0]["tiling_data"]["baseM"] = 256
    assert export(run, data, "cann-samples").status == 0
    data["groups"][0]["entries"][0]["tiling_data"]["mL1"] = 256
    assert export(run, data, "cann-samples").status == 2


@pytest.mark.parametrize(
    ("chip", "k", "needed"), [("910b3", 65536, True), ("910b3", 65520, False), ("950pr", 65536, False)]
)
def test_ascendc_says_what_the_kernel_must_be(run, chip, k, needed):
    said = export(run, swept([16, k, 16], dtype="fp16", chip=chip, target="ascendc"), "ascendc").out
    for text in (said, Path("exported").read_text()):
        assert ("ASCENDC_CUBE_ONLY" in text, "intrinsicsCheck" in text) == (True, needed)


@pytest.mark.parametrize(("kernel", "needed"), [("splitk_matmul", True), ("streamk_matmul", True), ("pingpong", False)])
def test_catlass_says_which_entries_need_the_sync_address(run, kernel, needed):
    data = swept([64, 8192, 256], dtype="fp16", chip="910b3", space={"kernel": [kernel]})
    said = export(run, data, "catlass").out
    assert ("sync address" in said, "aclrtGetHardwareSyncAddr" in Path("exported").read_text()) == (needed, needed)


@pytest.mark.parametrize("format", ["cann-samples", "python"])
def test_an_export_shows_hazards_that_the_table_does_not_store(run, format):
    data = swept([16, 32768, 256], dtype="fp32", space={"kernel": ["streamk"]})
    data["groups"][0]["entries"][0].pop("hazards", None)
    assert "hazard H5 fp32 cast" in export(run, data, format).err
    assert any(each.startswith("H5") for each in export(run, data, format, "--json").json["hazards"])


def test_a_hazard_inside_an_interval_is_found_and_written_beside_its_row(run):
    tile = {"kernel": ["swat"], "base_m": [64], "base_n": [64], "base_k": [64], "k_l1_a": [64], "l0c_buffers": [1]}
    data = swept([64, 256, 64], dtype="bf16", space=tile | {"tail_m": [1], "tail_n": [1]}, baseline=None)
    assert export(run, data, "cann-samples", "--json").json["hazards"] == []
    data["groups"][0]["entries"][0]["m_max"] = 128  # both ends have whole tiles, and 65 a thin one
    assert "only 4 16 x 16 blocks" in export(run, data, "cann-samples").err
    assert '// Hazard of the next row: "H3 small MMAD' in Path("exported").read_text()


def test_verify_shows_hazards_and_the_kernels_own_rounding(run):
    result = run("verify --shape 16 4096 32 --dtype tf32 --set kernel=streamk")
    assert (result.status, "HAZARD  H5" in result.out, "rounding away built in" in result.err) == (0, True, True)
