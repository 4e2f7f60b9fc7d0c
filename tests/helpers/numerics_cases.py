"""Problems and configs for the tests of the executor."""

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import CHOICES, make_problem
from hwmodel.chips.loading import load_chip
from hwmodel.formats import FORMATS

FREE = Kernel("free", "test", tunes=dict.fromkeys(FIELDS))
QUANTISED = (
    *(
        {"chip": chip} | options
        for chip in ("950pr", "910b3")
        for options in (
            {"dtype": "w8a8"},
            {"dtype": "w8a8", "scale": "channel"},
            {"dtype": "w8a16"},
            {"dtype": "bf16", "dtype_b": "int8", "scale": "channel"},
            {"dtype": "w4a8"},
            {"dtype": "w4a8", "scale": "token", "out_dtype": "fp16"},
        )
    ),
    {"dtype": "mxa8w4", "chip": "950dt"},
    {"dtype": "fp8", "scale": "token", "chip": "950pr"},
    {"dtype": "w4a8", "scale": "tensor", "chip": "910b3"},
)


def case(problem_options, **settings):
    """A small ragged problem and a config for it, with these changes."""
    problem = make_problem(**{"m": 70, "k": 330, "n": 150} | problem_options)
    usual = {"base_m": 64, "base_n": 64, "base_k": 64, "k_l1_a": 128, "cores": 2}
    return problem, FREE.complete(problem, usual | settings)


def draw_legal_case(random, formats=None):
    """`random` is a random.Random. The problem is redrawn rarely, so that no kind of problem is starved."""
    while True:
        problem = _draw_problem(random, formats)
        algorithm = random.choice(FIELDS["algorithm"].choices)
        if algorithm == "gemv":
            problem = make_problem(**problem.to_dict() | {"m": 1, "trans_a": False})
        for _ in range(12):
            config = _draw_config(random, problem, algorithm)
            if not FREE.broken_rules(problem, config):
                return problem, config


def _draw_problem(random, formats):
    def size(largest):
        drawn = random.choice(
            [random.randint(1, 40), random.randint(1, largest), 64 * random.randint(1, largest // 64)]
        )
        return drawn + drawn % 2 * (kind.format_b.bits < 8)

    def sometimes(*values):
        return random.choice(values) if random.random() < 0.25 else None

    if formats is None:
        chip = load_chip(random.choice(["950pr", "950pr", "950dt", "910b1", "910b4"]))
        dtype = random.choice(list(chip.types))
        types, scale = chip.types[dtype], sometimes("tensor", "channel")
        formats = {"chip": chip, "dtype": dtype, "dtype_b": random.choice(types.pairs_with), "scale": scale}
        formats["out_dtype"] = random.choice(types.scaled_outputs if scale else types.outputs)
    kind = make_problem(m=1, k=1, n=1, **formats)
    biases = kind.chip.types[kind.dtype].biases + ["fp32", kind.out_dtype] * kind.dequantises
    return make_problem(
        **{"m": size(300), "k": size(1100), "n": size(400), "batch": sometimes(2, 3)},
        **formats,
        **{name: random.random() < 0.5 for name in ("trans_a", "trans_b")},
        bias_dtype=sometimes(*biases),
        relu=sometimes(True),
        epilogue=None if FORMATS[kind.out_dtype].integer else sometimes(*CHOICES["epilogue"][1:]),
        broadcast=sometimes("a", "b"),
        rounding=random.choice(["even", "away"]) if kind.dtype == "tf32" else None,
        reserve=sometimes("l1=200K", "l0c=64K", "l0a=16K l0b=8K"),
    )


def _draw_config(random, problem, algorithm):
    pick = random.choice
    granule = 64 if problem.format.mx else pick([problem.format.c0, max(16, problem.format.c0), 64])
    base_k = granule * pick([1, 1, 2, 3, 4])
    settings = {name: random.random() < 0.5 for name, field in FIELDS.items() if isinstance(field.decode(0), bool)}
    settings |= {"algorithm": algorithm, "base_k": base_k, "cores": pick([1, 2, 3, 4, 6, 7, problem.chip.cores])}
    for axis, k_major in (("m", not problem.trans_a), ("n", problem.trans_b)):
        step = 16 if k_major else max(16, problem.format.c0)
        sizes = [192, 256] if algorithm == "k_tail" and random.random() < 0.8 else [16, 32, 48, 64, 80, 128, 256]
        base = settings[f"base_{axis}"] = pick([each for each in sizes if each % step == 0])
        size = getattr(problem, axis)
        tiles = -(-size // base)
        if tiles > 1 and random.random() < 0.4:
            merged = random.randint(2, tiles)
            even_share = -(-(size - (tiles - merged) * base) // merged)
            alignment = pick([1, 2, step])
            settings |= {f"merge_{axis}": merged, f"merge_{axis}_size": -(-even_share // alignment) * alignment}
    chunks = [base_k * pick([1, 2, 4]) + granule * pick([0, 0, 1]) for _ in "ab"]
    settings |= {"k_l1_a": chunks[0], "k_l1_b": pick(chunks)}
    if problem.format.mx:
        settings["scale_k_l1"] = max(chunks) * pick([1, 2, 3]) + pick([0, 0, 64])
    settings |= {"buffer_depth": pick([1, 2, 2, 3, 4, 8]), "l0_buffers": pick([1, 2, 2, 3, 4])}
    settings |= {"buffer_depth_b": pick([0, 0, 0, 1, 2, 3]), "l0_buffers_b": pick([0, 0, 0, 1, 2])}
    settings |= {"l0c_buffers": pick([1, 1, 2, 3, 4]), "layout": pick(["nd", "nd", "nz"])}
    orders = ["swat", "row", "column", f"swizzle_m:{pick([1, 2, 3])}", f"swizzle_n:{pick([2, 3, 5])}"]
    if algorithm in ("split_k", "stream_k"):
        settings["k_cut"] = pick(["even", "chunks", "runs"][: 2 + (algorithm == "stream_k")])
        settings["k_splits"] = 1 if settings["k_cut"] == "runs" else pick([1, 2, 3, 5])
    else:
        settings["full_load"] = pick(["none", "none", "a", "b"])
        if random.random() < 0.5:
            settings |= {"tail_m": pick([1, 2, 3]), "tail_n": pick([1, 2, 3, 4])}
        else:
            orders += ["row_runs", f"blocks:{pick([1, 2, 3])}x{pick([1, 2])}"]
    if algorithm == "gemv":
        settings["base_m"] = 16
    settings |= _draw_l1_tile(random, problem, settings)
    return FREE.complete(problem, settings | {"order": pick(orders)})


def _draw_l1_tile(random, problem, settings):
    """Changes to the settings that give steps, slices and repacking a fair chance of being legal."""
    pick = random.choice
    uncut = {"tail_m": 1, "tail_n": 1, "merge_m": 1, "merge_n": 1}
    changes = uncut if random.random() < 0.2 else {"repack_a": False, "repack_b": False}
    steps = {"step_m": pick([1, 2, 3]), "step_n": pick([1, 2, 3]), "full_load": "none"}
    if settings["algorithm"] in ("core_split_k", "panel_split_k"):
        sides = {"core_m": pick([0, 64, 192, 320]), "core_n": pick([0, 64, 128, 448]), "held": pick("ab")}
        return changes | uncut | steps | sides | {"k_l1_b": settings["k_l1_a"], "shuffle_k": False}
    if settings["algorithm"] in ("split_k", "stream_k") or random.random() < 0.7:
        return changes
    all_k = -(-problem.k // settings["base_k"]) * settings["base_k"]
    chunks = {f"k_l1_{side}": all_k for side, axis in ("am", "bn") if steps[f"step_{axis}"] > 1}
    return changes | steps | chunks | {"merge_m": 1, "merge_n": 1, "scale_k_l1": 4 * all_k * problem.format.mx}
