"""MatMulV3's 23 *knowledge* fields, which are a config as a bank entry holds it."""

from ascend_kernels.config import Config
from ascend_kernels.problem import Problem
from hwmodel.support.compiled import ceil_div

KNOWLEDGE_FIELDS = (
    *("usedCoreNum", "singleCoreM", "singleCoreN", "singleCoreK", "baseM", "baseN", "baseK", "depthA1", "depthB1"),
    *("stepM", "stepN", "iterateOrder", "stepKa", "stepKb", "dbL0A", "dbL0B", "dbL0C"),
    *("l2MTileCnt", "l2NTileCnt", "l2MTileBlock", "l2NTileBlock", "l2IterateOrder", "tilingEnable"),
)
BLOCK_ORDERS = ("diagonal", "row_runs", "column_runs")  # by l2IterateOrder
TILING_ENABLE = {"plain": 0, "core_split_k": 2, "panel_split_k": 3}  # by algorithm
SHUFFLED = 10000  # the base kernel's tilingEnable with shuffle_k


def knowledge_of(p: Problem, config: Config) -> dict[str, int]:
    """Gives a config as a bank entry holds it."""
    step_a, step_b = config["k_l1_a"] // config["base_k"], config["k_l1_b"] // config["base_k"]
    fields = {
        **{"baseM": config["base_m"], "baseN": config["base_n"], "baseK": config["base_k"]},
        **{"stepM": config["step_m"], "stepN": config["step_n"], "stepKa": step_a, "stepKb": step_b},
        "depthA1": config["step_m"] * step_a * config["buffer_depth"],
        "depthB1": config["step_n"] * step_b * (config["buffer_depth_b"] or config["buffer_depth"]),
        "dbL0A": config["l0_buffers"],
        "dbL0B": config["l0_buffers_b"] or config["l0_buffers"],
        "dbL0C": config["l0c_buffers"],
        "usedCoreNum": config["cores"],
        "tilingEnable": TILING_ENABLE[config["algorithm"]] + SHUFFLED * config["shuffle_k"],
        **(_base_schedule(p, config) if config["algorithm"] == "plain" else _split_k_schedule(config)),
    }
    return {name: fields[name] for name in KNOWLEDGE_FIELDS}


def _base_schedule(p: Problem, config: Config) -> dict[str, int]:
    rows, cols = ceil_div(p.m, config["base_m"]), ceil_div(p.n, config["base_n"])
    block_rows, block_cols = min(config["block_m"] or rows, rows), min(config["block_n"] or cols, cols)
    return {
        **{"singleCoreM": config["base_m"], "singleCoreN": config["base_n"], "singleCoreK": p.k, "iterateOrder": 0},
        **{"l2MTileCnt": ceil_div(rows, block_rows), "l2NTileCnt": ceil_div(cols, block_cols)},
        **{"l2MTileBlock": block_rows, "l2NTileBlock": block_cols},
        "l2IterateOrder": BLOCK_ORDERS.index(config["order"]),
    }


def _split_k_schedule(config: Config) -> dict[str, int]:
    return {
        **{"singleCoreM": config["core_m"], "singleCoreN": config["core_n"], "singleCoreK": config["k_l1_a"]},
        "iterateOrder": int(config["held"] == "a" and config["step_n"] == 1),  # 1 for the MK patterns, 0 for NK33
        **dict.fromkeys(("l2MTileCnt", "l2NTileCnt", "l2MTileBlock", "l2NTileBlock"), 1),  # unused
        "l2IterateOrder": 0,
    }
