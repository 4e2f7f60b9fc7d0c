"""The sentences that the printed audit and its page share."""

from ascend_kernels.problem import Problem
from autotune.auditing.findings import Findings, Row
from autotune.explanation.hints import Hint
from autotune.tuning.text import microseconds

_LONGEST_NAME = 40


def amount(time_us: float) -> str:
    """Writes a total, which may be anything from microseconds to minutes."""
    return (
        f"{time_us:,.1f} us" if time_us < 100 else f"{time_us:,.0f} us" if time_us < 1e4 else f"{time_us / 1e3:,.1f} ms"
    )


def printable(text: str) -> str:
    """A profile's text may hold characters that would steer a terminal."""
    return "".join(each if each.isprintable() else "?" for each in text)


def headline(findings: Findings) -> list[str]:
    def share(time_us: float) -> str:
        return f"{time_us / findings.device_us:.1%}"

    device, count = f"the {amount(findings.device_us)} of device time", len(findings.rows)
    with_room = sum(row.headroom_us > 0 for row in findings.rows)
    if with_room:
        lines = [
            f"Predicted headroom: {amount(findings.headroom_us)}, {share(findings.headroom_us)} of {device} "
            f"(at the low end, {share(findings.headroom_low_us)})."
        ]
    else:
        lines = [f"No headroom in {device}: within our error, your kernels are already as fast as any that we know."]
    lines.append(
        f"Matmuls take {amount(findings.profiled_us)} ({share(findings.profiled_us)}), in {count} "
        f"problem{'s' * (count > 1)}{f', {with_room} with headroom' * bool(with_room)}."
    )
    if findings.unexplained_us:
        lines.append(
            f"Of the headroom, {amount(findings.unexplained_us)} is in doubt: those calls ran slower than we predict "
            "for their own tiling, so tuning may not help."
        )
    if findings.saves_us > findings.headroom_us * 1.001:
        lines.append(
            f"If shapes and layouts may change too, the best action for each saves {amount(findings.saves_us)} "
            f"({share(findings.saves_us)})."
        )
    if lacking := sum(not row.has_kernel for row in findings.rows):
        lines.append(f"For {lacking} of the problems we know no kernel that could replace yours.")
    if findings.unread_us:
        lines.append(f"Further matmuls, of {amount(findings.unread_us)}, could not be read.")
    return lines


def chips(findings: Findings) -> str:
    clocks: dict[str, set[int]] = {}
    for row in findings.rows:
        clocks.setdefault(row.problem.chip.name, set()).add(round(row.problem.chip.clock_mhz))
    spans = {name: " to ".join(map(str, sorted({min(own), max(own)}))) for name, own in clocks.items()}
    return " and ".join(f"{name} at {span} MHz" for name, span in spans.items())


def problem_name(problem: Problem, nz: bool) -> str:
    """Gives m x k x n, the format, and N or T for how A and B are stored."""
    stored = "NT"[problem.trans_a] + "NT"[problem.trans_b]
    counts = [f"{name}={count}" for name in ("batch", "groups") if (count := getattr(problem, name)) > 1]
    sizes = f"{problem.m}x{problem.k}x{problem.n}"
    return " ".join([sizes, problem.dtype_label, stored, *["nz"] * nz, *["bias"] * problem.bias, *counts])


def operator_name(row: Row) -> str:
    return printable(row.op[:_LONGEST_NAME]) or "unknown"


def best_time(row: Row) -> str:
    if row.best_us is None or row.range_us is None:
        return "none"
    return f"{microseconds(row.best_us)} ({' to '.join(map(microseconds, row.range_us))})"


def headroom(row: Row) -> str:
    return amount(row.headroom_us) if row.headroom_us else "none" if row.has_kernel else "no kernel"


def verdict(row: Row) -> str:
    """Says how the profiled time compares with ours, and what binds ours."""
    reached = f"It ran at {row.limit_us / row.profiled_us:.0%} of the {row.limit.replace('hbm', 'HBM')} limit."
    if row.bottleneck is None or not row.has_kernel:
        return f"{reached} No kernel that we know can replace yours, so no headroom is counted."
    if not row.headroom_us:
        return f"{reached} Your kernel is already as fast as ours, within our error."
    bound = f"{reached} Our best, {row.kernel} ({row.target}), is bound by {row.bottleneck.text}."
    if row.range_us and row.profiled_us <= row.range_us[1]:
        return f"{bound} We know the tiling that ran, so the gain over it is surer than our time."
    return bound


def saving(action: Hint) -> str:
    if not action.saves_low_us:
        return f"may save up to {amount(action.saves_us)}, or nothing"
    return f"saves {amount(action.saves_us)} (low end {amount(action.saves_low_us)})"


def caveats(findings: Findings) -> list[str]:
    acted_on = [row for row in findings.rows if row.actions]
    lines = [f"Only the profiled times are measured. The rest is predicted for {chips(findings)}."]
    if acted_on:
        lines.append("A problem's actions are alternatives: their savings, which are for all calls, do not add up.")
    if marks := dict.fromkeys(mark for row in acted_on for mark in row.uncalibrated):
        lines.append(f"Uncalibrated: no measurements back {', '.join(marks)}.")
    return [*lines, *map(printable, findings.notes)]
