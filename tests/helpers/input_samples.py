"""Small, made-up files in the formats that CANN's tools write."""

PLATFORM = """# made up
[version]
SoC_version=Ascend910B3
AIC_version=AIC-C-220
NpuArch=2201
[SoCInfo]
cube_core_cnt=20
memory_type=
memory_size=34359738368
l2_size=201326592
[AICoreSpec]
cube_freq=1800
l0_a_size=65536
l0_b_size=65536
l0_c_size=131072
fb0_size=2048
bt_size=1024
ub_size=196608
l1_size=524288
[AICoreMemoryRates]
ddr_rate=27
l1_to_l0_a_rate=512
"""

CHIP_FILE = """format: 1
base: 910_93
name: 我的卡
constants:
  cores: 16
  hbm_tb_s: {value: 1.25, unit: TB/s, source: measured}
"""

OP_SUMMARY_HEADER = (
    "Op Name,OP Type,Task Start Time(us),Task Duration(us),Block Num,HF32 Eligible,Input Shapes,Input Data Types,"
    "Input Formats,Output Shapes,Output Data Types,aicore_time(us),aic_total_cycles,aic_mac_time(us),"
    "aic_scalar_time(us),aic_mte1_time(us),aic_mte2_time(us),aic_fixpipe_time(us),aic_icache_miss_rate,"
    "cube_utilization(%)\n"
)


def launch(inputs="64,256;512,256", output="64,512", **changes):
    """A row of an op_summary: by default 8 blocks on a chip of 20 cores at 1800 MHz."""
    cells = {
        "name": "aclnnMatmul_MatMulV2",
        "type": "MatMulV2",
        "start": "100.5\t",
        "us": 10.0,
        "blocks": 8,
        "hf32": "NO",
        "inputs": f'"""{inputs}"""' if inputs else "N/A",
        "dtypes": "DT_BF16;DT_BF16",
        "formats": "ND;ND",
        "output": f'"""{output}"""' if inputs else "N/A",
        "out_dtype": "DT_BF16",
        "core_us": 9.0,
        "cycles": 9 * 8 * 1800,
        "pipes": "4.5,1.5,2.5,7.5,0.5",
        "miss_rate": 0.02,
        "utilization": 36.0,
    }
    return ",".join(map(str, (cells | changes).values())) + "\n"


OP_SUMMARY = OP_SUMMARY_HEADER + launch() + launch("32,128;128,96", "32,96") + launch(name="Add1", type="Add")

_CASE = "catlass_gemm_{}_fp16xRowMajor_fp16x{}_fp16xRowMajor_64x128x256_64x128x64_swizzle3x{}"
MSTUNER = f"""case_id,task_duration(us),device_id,operation,description,m,n,k,A,B,C
1,14.25,0,Gemm,{_CASE.format("00_basic_matmul", "ColumnMajor", 1)},256,512,1024,fp16:row,fp16:column,fp16:row
2,15.5,0,Gemm,{_CASE.format("00_basic_matmul", "RowMajor", 0)},256,512,1024,fp16:row,fp16:row,fp16:row
3,16.5,0,Gemm,{_CASE.format("08_grouped_matmul", "RowMajor", 0)},256,512,1024,fp16:row,fp16:row,fp16:row
"""
