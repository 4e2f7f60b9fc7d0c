"""What `audit` gives. It prints as text."""

from shlex import quote

from autotune.auditing import wording
from autotune.auditing.files import SWEEP_FILE
from autotune.auditing.findings import Findings, Row
from autotune.tuning.text import as_html, microseconds, wrapped

_LISTED, _DETAILED = 20, 8
_HEADS = ("#", "m x k x n", "op", "calls", "profiled", "limit", "best (likely)", "headroom")
_TEXT_COLUMNS = (1, 2)


class Audit(Findings):
    def __repr__(self) -> str:
        acted_on = [(number, row) for number, row in enumerate(self.rows, 1) if row.actions]
        paragraphs = [
            [wrapped(line) for line in wording.headline(self)],
            _table(self.rows),
            *(_details(number, row) for number, row in acted_on[:_DETAILED]),
            [f"{len(acted_on) - _DETAILED} more problems have actions; see --out or --json."]
            * (len(acted_on) > _DETAILED),
            [*map(wrapped, wording.caveats(self)), *_next_steps(self)],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _repr_html_(self) -> str:
        return as_html(repr(self))


def _table(rows: list[Row]) -> list[str]:
    lines = [_HEADS, *(_cells(number, row) for number, row in enumerate(rows[:_LISTED], 1))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = ["<" if place in _TEXT_COLUMNS else ">" for place in range(len(_HEADS))]
    return [
        "Times are us for one call; headroom is for all calls.",
        *("  ".join(map("{:{}{}}".format, cells, aligns, widths)) for cells in lines),
        *[f"... and {len(rows) - _LISTED} more; see --out or --json."] * (len(rows) > _LISTED),
    ]


def _cells(number: int, row: Row) -> tuple[str, ...]:
    names = str(number), wording.problem_name(row.problem, row.nz), wording.operator_name(row), str(row.calls)
    headroom = wording.headroom(row)
    return *names, microseconds(row.profiled_us), microseconds(row.limit_us), wording.best_time(row), headroom


def _details(number: int, row: Row) -> list[str]:
    return [
        f"{number}. {wording.problem_name(row.problem, row.nz)}, {wording.operator_name(row)}",
        wrapped(" ".join([wording.verdict(row), *row.notes]), "   "),
        *(wrapped(f"{action.kind} {wording.saving(action)}. {action.text}", "   - ") for action in row.actions),
    ]


def _next_steps(findings: Findings) -> list[str]:
    if not findings.written:
        return ["With --out DIR, audit writes a sweep file for these."] * any(row.tune_for for row in findings.rows)
    sweeps = (path for path in findings.written if path.name == SWEEP_FILE)
    return [
        f"Wrote {' and '.join(map(str, findings.written))}.",
        *(f"Next: autotune sweep {quote(str(path))} --out {quote(str(path.parent / 'tuned'))}" for path in sweeps),
    ]
