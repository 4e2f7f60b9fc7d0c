"""CATLASS type aliases: one namespace for each entry."""

from ascend_kernels.targets.catlass.common import on_a2
from autotune.export.intervals import Interval, hazards_of, intervals_of
from autotune.export.parts import require_one
from autotune.export.render import render
from autotune.export.result import Export, Request

ELEMENTS = {
    "fp16": "half",
    "bf16": "bfloat16_t",
    **dict.fromkeys(("fp32", "tf32"), "float"),
    "int8": "int8_t",
    "int32": "int32_t",
    **dict.fromkeys(("fp8", "mxfp8"), "float8_e4m3_t"),
    **dict.fromkeys(("fp8_e5m2", "mxfp8_e5m2"), "float8_e5m2_t"),
    "mxfp4": "float4_e2m1x2_t",
    "none": "void",
}
_REDUCTIONS = {
    "split_k": "Gemm::Kernel::SplitkReduceAdd<ArchTag, float, ElementC, 1, 49152>",
    "stream_k": "Gemm::Kernel::StreamkReduceAdd<ArchTag, BlockScheduler, float, ElementC, 49152>",
}


def aliases(request: Request) -> Export:
    table = request.table
    require_one(table, "chip")  # a build is for one architecture, and the schedulers count its cores
    intervals = intervals_of(table.groups, request.targets)
    entries = [(table.groups.index(each.group), each, _aliases(each)) for each in intervals]
    synchronised = sorted({each.kernel.name for _, each, types in entries if "ReduceAdd" in types})
    summary = [f"{name} needs a workspace and the hardware sync address; see its namespaces" for name in synchronised]
    text = render("catlass.h", entries=entries, chip=intervals[0].problem.chip)
    return Export({request.out: text}, summary, hazards_of(intervals))


def layouts(trans_a: bool, trans_b: bool, layout: str) -> tuple[str, str]:
    """CATLASS's names for how A and B are stored."""
    plain = ("RowMajor", "ColumnMajor")
    return plain[trans_a], (("zN", "nZ") if layout == "nz" else plain)[trans_b]


def _aliases(entry: Interval) -> dict[str, str]:
    p, tiling = entry.problem, entry.tiling
    classic = on_a2(p) if "Example" in tiling else "MmadAtlasA2" in tiling["DispatchPolicy"]
    shape = "GemmShape<{}, {}, {}>" if classic else "tla::Shape<tla::Int<{}>, tla::Int<{}>, tla::Int<{}>>"
    layout_a, layout_b = layouts(p.trans_a, p.trans_b, entry.config["layout"])
    found: dict[str, str] = {
        **{name: tiling[name] for name in ("ArchTag", "DispatchPolicy") if name in tiling},
        **{name: shape.format(*map(int, tiling[name])) for name in ("L1TileShape", "L0TileShape")},
        "BlockScheduler": tiling["BlockScheduler"],
    }
    if "Example" in tiling:  # it has its own elements, and its own types for the vector cores
        return found | {"LayoutTagA": f"layout::{layout_a}", "LayoutTagB": f"layout::{layout_b}"}
    found |= {
        "ElementA": ELEMENTS[p.dtype],
        "ElementB": ELEMENTS[p.dtype_b],
        "ElementC": ELEMENTS[p.out_dtype],
        "ElementBias": ELEMENTS[p.bias_dtype],
        "LayoutTagA": f"layout::{'VectorLayout' if entry.config['algorithm'] == 'gemv' else layout_a}",
        "LayoutTagB": f"layout::{layout_b}",
        "LayoutTagC": "layout::RowMajor",
    }
    if "MatmulKernel" not in tiling:
        return found
    found |= _classic_block(entry) if classic else _tla_block(entry)
    fourth = ", ReduceAdd" if "ReduceAdd" in found else ", int64_t" if p.groups > 1 else ""  # or the group list's type
    return found | {
        "BlockEpilogue": "void",
        "MatmulKernel": f"{tiling['MatmulKernel']}<BlockMmad, BlockEpilogue, BlockScheduler{fourth}>",
        "MatmulAdapter": "Gemm::Device::DeviceGemm<MatmulKernel>",
    }


def _classic_block(entry: Interval) -> dict[str, str]:
    algorithm, more = entry.config["algorithm"], ""
    found = {f"{name}Type": f"Gemm::GemmType<Element{name}, LayoutTag{name}>" for name in "ABC"}
    if algorithm == "split_k":  # its slices go to the workspace as fp32
        found["CType"] = "Gemm::GemmType<float, LayoutTagC>"
    if algorithm in _REDUCTIONS:
        found["ReduceAdd"] = _REDUCTIONS[algorithm]
    if entry.problem.bias:
        found["BiasType"], more = "Gemm::GemmType<ElementBias, layout::VectorLayout>", ", BiasType"
    if entry.problem.relu:
        found["TileCopy"], more = "Gemm::Tile::ReluTileCopy<ArchTag, AType, BType, CType>", ", void, TileCopy"
    block = f"Gemm::Block::BlockMmad<DispatchPolicy, L1TileShape, L0TileShape, AType, BType, CType{more}>"
    return found | {"BlockMmad": block}


def _tla_block(entry: Interval) -> dict[str, str]:
    found, copy, scales = {}, "PackedTileCopyTla", ""
    if entry.problem.format.mx:
        for name, is_b in (("A", "false"), ("B", "true")):
            layout = f"tla::MakeMxScaleLayout<float8_e8m0_t, LayoutTag{name}, {is_b}>(0U, 0U)"
            found[f"LayoutMxScale{name}"] = f"decltype({layout})"
        copy, scales = "PackedMxTileCopyTla", "float8_e8m0_t, LayoutMxScaleA, float8_e8m0_t, LayoutMxScaleB, "
    operands = f"ElementA, LayoutTagA, ElementB, LayoutTagB, {scales}ElementC, LayoutTagC, ElementBias"
    elements = "ElementA, ElementB, ElementC, ElementBias"
    return found | {
        "TileCopy": f"Gemm::Tile::{copy}<ArchTag, {operands}>",
        "BlockMmad": f"Gemm::Block::BlockMmadTla<DispatchPolicy, L1TileShape, L0TileShape, {elements}, TileCopy>",
    }
