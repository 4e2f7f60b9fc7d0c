import csv
from pathlib import Path

import pytest

from autotune.profiles import Launch, import_profiles, read_op_summary
from input_samples import MSTUNER, OP_SUMMARY, OP_SUMMARY_HEADER, launch


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def written():
    return list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()))


def cells(row, names):
    return " ".join(row.get(name) or "-" for name in names.split())


@pytest.fixture
def imported(run):
    def rows(*launches, options="--chip 910b3"):
        save("in.csv", OP_SUMMARY_HEADER + "".join(launches))
        result = run(f"import in.csv --out out.csv {options}")
        assert result.status == 0, result.err
        return written()

    return rows


def test_repeated_launches_become_one_row_with_their_median(imported):
    (row,) = imported(launch(us=90), launch(us=10), launch(us=11))
    assert cells(row, "m k n dtype chip kernel_us calls") == "64 256 512 bf16 Ascend910B3 11.0 3"
    assert cells(row, "mac_us mte1_us mte2_us fixpipe_us assumed source") == "4.5 2.5 7.5 0.5 l2 in.csv"


@pytest.mark.parametrize(
    ("inputs", "output", "expected"),
    [
        ("64,256;256,512", "64,512", "64 256 512 0 0 1 - l2"),
        ("256,64;512,256", "64,512", "64 256 512 1 1 1 - l2"),
        ("64,64;64,512", "64,512", "64 64 512 0 0 1 - trans_a;l2"),
        ("64,256;256,256", "64,256", "64 256 256 0 1 1 - trans_b;l2"),
        ("2,3,64,256;2,3,256,32", "2,3,64,32", "64 256 32 0 0 6 - l2"),
        ("6,64,256;256,32", "6,64,32", "64 256 32 0 0 6 b l2"),
    ],
)
def test_transposes_come_from_the_shapes_or_are_marked_assumed(imported, inputs, output, expected):
    (row,) = imported(launch(inputs, output))
    assert cells(row, "m k n trans_a trans_b batch broadcast assumed") == expected


def test_the_user_settles_an_open_transpose_only(imported):
    rows = imported(launch("64,256;256,256", "64,256"), launch(), options="--chip 910b3 --no-trans-b --l2 warm")
    assert [cells(row, "trans_b l2 assumed") for row in rows] == ["0 warm -", "1 warm -"]


def test_bias_nz_weights_and_hf32(imported):
    rows = imported(
        launch("64,256;512,256;512", dtypes="DT_BF16;DT_BF16;FLOAT"),
        launch("64,256;16,32,16,16", formats="ND;FRACTAL_NZ"),
        launch(dtypes="FLOAT;FLOAT", out_dtype="FLOAT", hf32="YES"),
    )
    expected = ["bf16 fp32 - 1", "bf16 none nz 1", "tf32 none - 1"]
    assert [cells(row, "dtype bias_dtype layout trans_b") for row in rows] == expected


def test_a_kernels_name_settles_a_square_operand(imported):
    names = (f"MatMulV2_ND_ND_FP16_FP16_false_{flag}_all_1" for flag in ("false", "true"))
    rows = imported(*(launch("48,1024;1024,1024", "48,1024", name=name) for name in names))
    assert [cells(row, "trans_a trans_b assumed") for row in rows] == ["0 0 l2", "0 1 l2"]


def test_older_headers_keep_their_pipe_times_and_clock(run):
    save("in.csv", OP_SUMMARY_HEADER.replace("aic_", "").replace("Start Time(us)", "Start Time") + launch())
    assert "pipe times" not in run("import in.csv --out out.csv").err
    assert cells(written()[0], "chip mac_us mte1_us mte2_us") == "Ascend910B3 4.5 2.5 7.5"
    save("in.csv", OP_SUMMARY_HEADER.replace("aic_", "new_") + launch())
    assert "no columns of pipe times" in run("import in.csv --out out.csv --chip 910b3").err


QUANT, WEIGHT_QUANT, GROUPED = "QuantBatchMatmulV3", "WeightQuantBatchMatmulV2", "GroupedMatmul"
FP8, FP4, E8M0 = "FLOAT8_E4M3FN", "DT_FLOAT4_E2M1", "FLOAT8_E8M0"


@pytest.mark.parametrize(
    ("op", "inputs", "dtypes", "expected"),
    [
        (QUANT, "48,1024;16,64,16,32;512", "INT8;INT8;DT_BF16", "int8 - channel - 0 - nz l2"),
        (QUANT, "48,1024;512,1024;512;;512;48", "INT8;INT8;FLOAT;FLOAT;INT32;FLOAT", "int8 - token int32 1 - - l2"),
        (QUANT, "48,1024;1024,512;1", "INT8;INT8;DT_BF16", "int8 - tensor - 0 - - l2"),
        (QUANT, "48,1024;512,1024;512,16,2;;;48,16,2", f"{FP8};{FP8};{E8M0};;;{E8M0}", "mxfp8 - - - 1 - - l2"),
        (QUANT, "48,1024;512,1024;512,16,2;;;48,16,2", f"{FP8};{FP4};{E8M0};;;{E8M0}", "mxfp8 mxfp4 - - 1 - - l2"),
        (WEIGHT_QUANT, "48,1024;1024,512;512;512", "DT_BF16;INT8;DT_BF16;DT_BF16", "bf16 int8 channel - 0 - - l2"),
        (WEIGHT_QUANT, "48,1024;1024,512;8,512", "DT_BF16;INT8;DT_BF16", "bf16 int8 channel - 0 - - l2;scale"),
        (GROUPED, "48,1024;8,1024,512;;;;;;8", "DT_BF16;DT_BF16;FLOAT;UINT64", "bf16 - - - 0 8 - m;l2;routing"),
        (GROUPED, "48,1024;8,512,1024;;8,512;;;;8;48", "INT8;INT8;INT32;FLOAT", "int8 - token - 1 8 - m;l2;routing"),
    ],
)
def test_quantised_and_grouped_operators(imported, op, inputs, dtypes, expected):
    formats = "ND;FRACTAL_NZ" if "nz" in expected else "ND;ND"
    chip = "950pr" if E8M0 in dtypes else "910b3"
    (row,) = imported(launch(inputs, "48,512", type=op, dtypes=dtypes, formats=formats), options=f"--chip {chip}")
    assert cells(row, "m k n out_dtype op") == f"48 1024 512 bf16 {op}"
    assert cells(row, "dtype dtype_b scale bias_dtype trans_b groups layout assumed") == expected


def test_each_problem_has_its_operator_times_and_clock_and_the_profile_its_total(tmp_path):
    launches = [launch(us=us, start=us, type="MatMulV3") for us in (10, 11, 90)]
    launches += [launch(type="Add", name="add", us=5), launch(output="64,511", us=7)]
    for name in ("op_summary.csv", "kernel_details.csv"):
        save(tmp_path / name, OP_SUMMARY_HEADER + "".join(launches))
    found = import_profiles([tmp_path], {"chip": "910b3"}, {})
    (problem,) = found.problems
    assert (problem.op, problem.calls, problem.profiled_us, problem.total_us) == ("MatMulV3", 3, 11, 111)
    assert (problem.clock_mhz, found.device_us, sum(each.unread_us for each in found.files)) == (1800, 123, 7)


def test_unusable_rows_are_counted_by_reason(run):
    unusable = [launch(output="64,511"), launch(output="64,511"), launch(us="N/A"), launch(type="MatmulAllReduce")]
    save("in.csv", OP_SUMMARY + "".join(unusable))
    (report,) = run("import in.csv --chip 910b3 --out out.csv --json").json["files"]
    assert report["used"] == 2
    assert report["skipped"] == {
        "not a matmul": 1,
        "no duration above zero": 1,
        "the input shapes do not multiply to the output shape": 2,
        "MatmulAllReduce is not an operator that import reads": 1,
    }


@pytest.mark.parametrize("fault", [{"core_us": 7000}, {"pipes": "0.0,0.0,0.0,0.0,0.0"}])
def test_pipe_times_that_cannot_be_right_are_dropped(imported, fault):
    assert cells(imported(launch(**fault))[0], "kernel_us mac_us") == "10.0 -"


def test_the_chip_comes_from_the_counters_only_where_they_are_clear(run, imported):
    assert cells(imported(launch(), options="")[0], "chip assumed") == "Ascend910B3 chip;l2"
    assert cells(imported(launch(cycles=9 * 8 * 1650), options="")[0], "chip clock_mhz") == "Ascend910B4 1650"
    save("in.csv", OP_SUMMARY_HEADER + launch(cycles=9 * 8 * 1650, utilization=22.5))
    assert "32 cube cores at 1650 MHz, as on 950pr and 950dt; give --chip" in run("import in.csv --out o.csv").err
    assert "but Ascend910B3 has 20" in run("import in.csv --out o.csv --chip 910b3").err


def test_mstuner_rows_have_a_whole_tiling(run):
    save("in.csv", MSTUNER)
    assert "give --chip" in run("import in.csv --out out.csv").err
    assert "1 skipped: 08_grouped_matmul" in run("import in.csv --chip 910b4 --out out.csv").err
    first, second = written()
    assert cells(first, "m k n trans_b order kernel_us target") == "256 1024 512 1 swizzle_n:3 14.25 catlass"
    assert cells(first, "base_m base_n base_k k_l1_a k_l1_b buffer_depth unit_flag cores") == "64 128 64 256 256 2 1 20"
    assert cells(second, "trans_b order") == "0 swizzle_m:3"


def test_msprof_op_needs_the_shape_and_takes_a_tiling(run):
    save("op/OpBasicInfo.csv", "Op Name,Op Type,Task Duration(us),Block Dim,Current Freq,\nmine,cube,20.5,2,1800,\n")
    pipes = "block_id,sub_block_id,aic_cube_time(us),\n0,cube0,4,\n0,vector0,NA,\n1,cube0,6,\n"
    save("op/PipeUtilization.csv", pipes)
    command = "import op --chip 910b2 --out out.csv"
    assert "--name" in run(command).err
    assert "give --shape and --dtype" in run(f"{command} --name mine").err
    assert "OpBasicInfo" in run("import op/PipeUtilization.csv --out out.csv").err
    run(f"{command} --name mine --shape 256 64 128 0 0 --dtype half --set baseM=128 --set baseN=128 --set baseK=64")
    (row,) = written()
    assert cells(row, "m dtype trans_b base_m cores kernel_us mac_us") == "256 fp16 0 128 2 20.5 5.0"
    assert "buffer_depth" in row["assumed"].split(";")


def test_one_shape_is_not_given_to_several_kernels(run):
    save("in.csv", OP_SUMMARY_HEADER + launch("", name="gemm_a") + launch("", name="gemm_b"))
    assert "--name from gemm_a, gemm_b" in run("import in.csv --out out.csv --shape 1 2 3 --dtype bf16").err


def test_a_folder_counts_each_launch_once_and_reports_bad_files(run):
    save("run/PROF/op_summary_1.csv", OP_SUMMARY)
    save("run/kernel_details.csv", OP_SUMMARY.replace("Op Name,OP Type", "Name,Type").replace("Task ", ""))
    save("run/op_summary_2.csv", "")
    save("run/api_statistic.csv", "API Name,Time(us)\nx,1\n")
    files = run("import run --chip 910b3 --out out.csv --json").json["files"]
    assert [row["calls"] for row in written()] == ["1", "1"]
    assert [bool(file["refused"]) for file in files] == [False, True, True]


def test_nothing_is_written_on_bad_input(run):
    save("in.csv", OP_SUMMARY)
    save("other.csv", "a,b\n1,2\n")
    for arguments in ("other.csv --out out.csv", "in.csv absent.csv --out out.csv", "in.csv --out in.csv"):
        assert run(f"import {arguments}").status == 2
    assert not Path("out.csv").exists()
    assert Path("in.csv").read_text() == OP_SUMMARY


def test_launches_come_in_the_order_in_which_they_started(tmp_path):
    save(tmp_path / "in.csv", OP_SUMMARY_HEADER + launch(name="warm", start=20) + launch(name="cold", start=3, us=30))
    cold, warm = read_op_summary(tmp_path / "in.csv")
    assert (cold.name, warm) == ("cold", Launch("warm", 10.0, 4.5, 1.5, 2.5, 7.5, 0.5, 0.02))


def test_a_shape_in_a_file_with_semicolons_is_not_a_decimal_number(tmp_path):
    header = "Op Name;OP Type;Task Duration(us);Input Shapes;Input Data Types;Output Shapes"
    (tmp_path / "p.csv").write_text(f'{header}\nup;MatMulV2;12,5;"64,256;1000,256";"FLOAT16;FLOAT16";64,1000\n')
    (found,) = import_profiles([tmp_path / "p.csv"], {"chip": "910b3"}, {}).problems
    assert (found.problem.m, found.problem.n, found.profiled_us) == (64, 1000, 12.5)
