"""What `explain` gives: an Explanation of a legal config, or a Rejection. Each prints as text, 80 columns wide."""

from ascend_kernels.targets import GENERIC
from autotune.explanation.anatomy import PART_LABELS
from autotune.explanation.findings import GIVEN, NARROWED, IllegalFindings, LegalFindings, Subject
from autotune.tuning.text import (
    PIPE_LABELS,
    as_html,
    describe_changes,
    describe_config,
    describe_gain,
    describe_limit,
    describe_problem,
    describe_time,
    microseconds,
    warnings,
    wrapped,
)

_BAR = 18


class Explanation(LegalFindings):
    def __repr__(self) -> str:
        return _describe_explanation(self)

    def _repr_html_(self) -> str:
        return as_html(repr(self))


class Rejection(IllegalFindings):
    def __repr__(self) -> str:
        return _describe_rejection(self)

    def _repr_html_(self) -> str:
        return as_html(repr(self))


def _describe_explanation(explanation: LegalFindings) -> str:
    problem, subject, default = explanation.problem, explanation.subject, explanation.default
    columns = {"this": subject} | ({"default": default} if default and explanation.differences else {})
    title = {GIVEN: "Given: ", NARROWED: "As set: "}.get(explanation.origin, "Recommended: ")
    paragraphs = [
        [wrapped(describe_problem(problem))],
        [
            *_heading(title, subject),
            *[wrapped(explanation.filled_in, "  From the kernel's default: ")] * bool(explanation.filled_in),
            wrapped(f"It is bound by {explanation.bottleneck.text}.", "  "),
            wrapped(describe_limit(problem, subject.time_us, subject.bounding_pipe), "  "),
            *(wrapped(warning, "  ") for warning in warnings(subject)),
        ],
        _breakdown(columns),
        _resources(subject),
        _differences(explanation),
        _hints(explanation),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _hints(explanation: LegalFindings) -> list[str]:
    texts = [
        f"{hint.kind} saves {microseconds(hint.saves_us)} us (low end {microseconds(hint.saves_low_us)}). {hint.text}"
        for hint in explanation.hints
    ]
    head = "If the problem may change (predicted savings, which do not add up)"
    return [head, *(wrapped(text, "  - ") for text in texts)] if texts else []


def _describe_rejection(rejection: IllegalFindings) -> str:
    (kernel, config), nearest, count = rejection.proposal, rejection.nearest, len(rejection.broken_rules)
    lines = [
        wrapped(describe_problem(rejection.problem)),
        "",
        f"Illegal: {kernel.name} ({kernel.target}) breaks {count} rule{'s' * (count > 1)}",
        wrapped(describe_config(config), "  "),
        "",
        *(wrapped(rule, "  - ") for rule in rejection.broken_rules),
        "",
    ]
    if not GENERIC.broken_rules(rejection.problem, config):
        lines.insert(-1, "  The chip itself could run it; see --target any.")
    if nearest is None:
        return "\n".join([*lines, "No config of this target is legal for this problem."])
    lines += _heading("Nearest legal: ", nearest)
    if rejection.changes:
        lines.append(wrapped(describe_changes(rejection.changes), "  Changed: "))
    return "\n".join([*lines, *(wrapped(warning, "  ") for warning in warnings(nearest))])


def _heading(title: str, subject: Subject) -> list[str]:
    return [wrapped(describe_time(subject), title), wrapped(describe_config(subject.config), "  ")]


def _bar(share: float) -> str:
    return f"{share:>7.1%}  {'#' * round(share * _BAR)}".rstrip()


def _breakdown(columns: dict[str, Subject]) -> list[str]:
    """The default's column comes first, so that the bars stand beside the config that they show."""
    subjects, own = list(reversed(columns.values())), columns["this"]
    heads = reversed(columns) if len(columns) > 1 else ()
    lines = [(f"{'Cube time, predicted us':<31}" + "".join(f"{head:>10}" for head in heads)).rstrip()]
    for part, label in PART_LABELS.items():
        times = [max(0.0, each.breakdown_us[part]) for each in subjects]
        if part != "reduce" or any(times):
            lines.append(f"  {label:<29}{_cells(times)} {_bar(times[-1] / own.time_us)}")
    return [*lines, f"  {'total':<29}{_cells([each.time_us for each in subjects])}"]


def _cells(times: list[float]) -> str:
    return "".join(f" {time:>9.2f}" for time in times)


def _resources(subject: Subject) -> list[str]:
    pipes = (f"{label} {subject.pipes_us[pipe] / subject.time_us:.0%}" for pipe, label in PIPE_LABELS.items())
    busy = [text for text, pipe in zip(pipes, PIPE_LABELS, strict=True) if subject.pipes_us[pipe]]
    traffic = (
        f"{level.upper()} {_megabytes(size)} at {size / subject.time_us / 1e6:.2f} TB/s"
        for level, size in subject.traffic_bytes.items()
    )
    buffers = (
        f"{name.upper():<4}{use['used']:>9,} of {use['available']:>7,} bytes" + _bar(use["used"] / use["available"])
        for name, use in subject.buffers.items()
    )
    return [
        wrapped(", ".join(busy), "Busy     "),
        wrapped(", ".join(traffic), "Traffic  "),
        *(f"{'' if row else 'Buffers':<9}{text}" for row, text in enumerate(buffers)),
    ]


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.1f} kB"


def _differences(explanation: LegalFindings) -> list[str]:
    default, gain = explanation.default, explanation.gain
    if default is None or gain is None:
        return ["No default is known for this shape."]
    name = f"the default, {explanation.gain_over}"
    if not explanation.differences:
        return [f"This is {name}."]
    head = f"From {name} ({default.kernel}, {microseconds(default.time_us)} us), each change in turn saves"
    rows = [(each.gain_us, each.gain, describe_changes(each.changes)) for each in explanation.differences]
    if len(rows) > 1:
        rows.append((gain * default.time_us, gain, "in all"))
    lines = (wrapped(text, f"{round(us, 2) + 0:>+9.2f} us {round(share, 3) + 0:>+7.1%}  ") for us, share, text in rows)
    return [
        wrapped(head),
        *lines,
        wrapped(f"On a device, the gain should be {describe_gain(gain, explanation.gain_range)}."),
    ]
