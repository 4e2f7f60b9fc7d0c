"""A column that changes the problem is read or refused, never ignored."""

from pathlib import Path

import pytest

import autotune
from autotune.sweeps.spec import read_job
from hwmodel.support.errors import InputError
from input_samples import OP_SUMMARY

LINEAR = {"m": 8, "k": 1024, "n": 384, "dtype": "bf16", "trans_a": False, "trans_b": True}
BLAS = "transA,transB,batch_count,m,n,k,a_type,b_type,c_type"


@pytest.fixture
def job(tmp_path):
    def read(text):
        (tmp_path / "shapes.csv").write_text(text, encoding="gbk")
        return read_job(tmp_path / "shapes.csv", {})

    return read


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        (f"{BLAS}\nT,N,4,384,8,1024,bf16_r,bf16_r,bf16_r\n", [LINEAR | {"batch": 4}]),
        (
            f"{BLAS},d_type,compute_type\nN,T,1,384,8,1024,f16_r,f16_r,f32_r,f32_r,f32_r\n",
            [{"m": 8, "dtype": "fp16", "out_dtype": "fp32", "trans_a": True, "trans_b": False}],
        ),
        ("GemmTunableOp_BFloat16_TN,tn_384_8_1024_ld_1024_1024_384\n", [LINEAR | {"batch": 1}]),
        (
            "Validator,PT_VERSION,2.7.0\nGemmAndBiasTunableOp_Half_NN,nn_384_8_1024,Default,0.01\n"
            "GemmStridedBatchedTunableOp_float_NT,nt_64_32_16_B_12_ld_64_32_64,Default,0.02\n"
            "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,tn_384_8_1024_ld_1_1_1_rw_0_bias_None\n",
            [
                {"m": 8, "dtype": "fp16", "bias": True, "trans_b": False},
                {"m": 32, "k": 16, "n": 64, "batch": 12, "dtype": "fp32", "trans_a": True, "trans_b": False},
                {"m": 8, "dtype": "fp8", "scale": "tensor", "out_dtype": "bf16", "bias": False},
            ],
        ),
        (
            "M,N,K,q_dtype_w\n8, 384, 1024,torch.int8\n8, 384, 1024, torch.float8_e4m3fn\n",
            [{"m": 8, "dtype": "int8", "dtype_b": "int8"}, {"dtype": "fp8", "dtype_b": "fp8"}],
        ),
        ("m,k,n,act_dtype,Weight Type\n8,64,64,fp16,int8\n", [{"dtype": "fp16", "dtype_b": "int8"}]),
        (
            "B,m,k,n,Data Type,transpose_x2,device\n3,8,64,64,half,false,910B3\n",
            [{"batch": 3, "dtype": "fp16", "trans_b": False, "chip": "Ascend910B3"}],
        ),
        ("m,k,n,dtype,trans_a,trans_b\n8,1024,384,bf16,N,T\n", [LINEAR]),
        ("m,k,n,transA,transB,数据类型\n8,1024,384,false,true,bf16\n", [LINEAR]),
        ("m,k,n,dtype,device,batch_id,transformer,acc_dtype,type\n8,1024,384,bf16,0,7,x,fp32,mlp\n", [LINEAR]),
        ("name,m,k,n\nsum,8,64,64\nTotal,8,64,64\n", [{"m": 8}]),
        ("m,k,n\n8,64,64\n合计,,\n", [{"m": 8}]),
    ],
    ids=range(12),
)
def test_the_usual_spellings_give_the_problem_that_is_meant(job, text, problems):
    found = [shape.problem.to_dict() for shape in job(text).shapes]
    assert [{name: each[name] for name in wanted} for each, wanted in zip(found, problems, strict=True)] == problems


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("kv_dtype", "fp8", "looks like a dtype"),
        ("dtpye", "bf16", "looks like a dtype"),
        ("data_type", "fp64", "unknown dtype"),
        ("micro_batch", "4", "looks like a batch"),
        ("layout", "NT", "looks like a transpose"),
        ("trans", "1", "looks like a transpose"),
        ("device", "Ascend310P", "unknown chip"),
        ("dtype,data_type", "bf16,fp16", "line 2: dtype and data_type both give dtype"),
        ("transA,transB", "T,N", "column-major"),
    ],
)
def test_a_column_that_cannot_be_read_is_refused(job, header, cells, cause):
    with pytest.raises(InputError, match=cause):
        job(f"m,k,n,{header}\n8,64,64,{cells}\n")


def test_score_judges_a_row_as_its_own_dtype_and_chip(tmp_path):
    times = []
    for header in ("dtype,chip", "data_type,chip_name"):
        (tmp_path / "c.csv").write_text(f"m,k,n,base_m,base_n,base_k,{header}\n512,512,512,128,128,64,fp16,910b3\n")
        times.append(autotune.score(tmp_path / "c.csv")["time_us"].item())
    assert times[0] == times[1] > 0


def test_an_imported_list_brings_its_profiled_times(run):
    Path("op_summary.csv").write_text(OP_SUMMARY)
    run("import op_summary.csv --out shapes.csv")
    assert [shape.profiled_us for shape in read_job("shapes.csv", {}).shapes] == [10.0, 10.0]


@pytest.mark.parametrize(
    ("reserve", "tuned"),
    [
        (["l1=64K", "l1=128K"], ["l1=65536", "l1=131072"]),
        (["none", "l1=64K"], ["none", "l1=65536"]),
        (["l1=64K", "ub=1K"], ["l1=65536 ub=1024"]),
    ],
)
def test_each_listed_reserve_is_tuned(reserve, tuned):
    assert [
        shape.problem.reserve for shape in read_job({"shapes": ["8x64x64"], "reserve": reserve}, {}).shapes
    ] == tuned


def test_one_search_takes_one_reserve_of_a_buffer(run):
    assert "l1 twice" in run("search --shape 8 64 64 --reserve l1=64K --reserve l1=128K").err
