"""Judges one profiled problem: its limit, our best time, the headroom, and the actions that would pay.

A saving is stated against the kernel that ran. Where we know MatMulV3's tiling and our prediction of it fits the
profile, two predictions are compared and their shared errors cancel. Any other kernel has to be slower than the whole
range of ours.
"""

from dataclasses import replace
from functools import cached_property

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import ANY, cann
from ascend_kernels.targets.cann.bank import MATMUL
from ascend_kernels.timing.roofline import highest_limit
from autotune.accuracy.uncertainty import time_ranges, uncalibrated_marks
from autotune.auditing.findings import BANK, KERNEL, Profiled, Row
from autotune.auditing.tuned import Tuned, bank_entry, own_kernel
from autotune.explanation.anatomy import dissect
from autotune.explanation.bottleneck import find_bottleneck
from autotune.explanation.changes import TRANSPOSE
from autotune.explanation.hints import Hint, find_hints, tuned_hints
from autotune.explanation.savings import Saving, fastest_seen_us, promised_times, saving_over_model, saving_over_profile
from autotune.export.formats import FORMATS
from autotune.profiles.operators import reads_bank
from autotune.tuning.text import microseconds

_AT_LIMIT = 0.95  # where the fastest time ever seen is this share of the profiled one, the rest is inside our error
_NEAR = 1.15  # from within this factor of the fastest time, a search hardly ever finds a sure gain


def judge(profiled: Profiled) -> Row:
    return _Judgement(_with_likely_l2(profiled)).row()


def _with_likely_l2(profiled: Profiled) -> Profiled:
    """Takes L2 as cold, which promises least, unless the call was too fast to have read its inputs from HBM."""
    limit, limit_us = highest_limit(profiled.problem)
    if limit == "hbm" and profiled.profiled_us < limit_us and profiled.problem.groups == 1:
        return replace(profiled, problem=replace(profiled.problem, l2="warm"))
    return profiled


def _operators_tiling(problem: Problem, nz: bool) -> Batch | None:
    """Gives the tiling that MatMulV3 picks for itself, timed, where we know it."""
    if cann.BASE not in cann.TARGET.accepting(problem) or not (config := cann.BASE.default(problem, nz)):
        return None
    batch = Batch.of(problem, [Proposal(cann.BASE, config)])
    return batch.timed() if batch.legal()[0] else None


class _Judgement:
    def __init__(self, profiled: Profiled):
        self.profiled, self.time_us, problem = profiled, profiled.profiled_us, profiled.problem
        self.limit, self.limit_us = highest_limit(problem)
        self.at_limit = fastest_seen_us(problem) >= _AT_LIMIT * self.time_us
        is_known = reads_bank(profiled.op, problem)
        self.ran = _operators_tiling(problem, profiled.nz) if is_known else None
        enough_us = _NEAR * self.time_us if self.at_limit else 0.0
        self.bank = bank_entry(profiled, enough_us)
        if self.ran is not None:  # the bank's search already looks for a better tile
            enough_us = max(enough_us, _NEAR * fastest_seen_us(problem))
        self.kernel = own_kernel(profiled, enough_us)

    @cached_property
    def is_unexplained(self) -> bool:
        """Whether the profile is slower than the tiling that we believe ran can account for."""
        return self.ran is not None and self.time_us > time_ranges(self.ran).high_us[0]

    def row(self) -> Row:
        row = Row(**vars(self.profiled), limit=self.limit, limit_us=self.limit_us, notes=self._notes())
        if not (candidates := [each for each in (self.bank, self.kernel) if each]):
            return row
        paying = {each: saving for each in candidates if (saving := self._saving(each))}
        fastest = min(paying or candidates, key=lambda each: (each.target == ANY.name, each.best.time_us[0]))
        actions = [*self._hints(), *(self._sweep_action(each, saving) for each, saving in paying.items())]
        calls, headroom = self.profiled.calls, paying.get(fastest, Saving(0.0, 0.0))
        problem, (kernel, config), times = row.problem, fastest.best.proposal(0), promised_times(fastest.best)
        return replace(
            row,
            best_us=float(times.time_us[0]),
            range_us=[float(times.low_us[0]), float(times.high_us[0])],
            target=kernel.target,
            kernel=kernel.name,
            config={name: config[name] for name in kernel.tunes},
            bottleneck=find_bottleneck(problem, config, dissect(problem, config)),
            uncalibrated=uncalibrated_marks(fastest.best)[0],
            headroom_us=calls * headroom.likely_us,
            headroom_low_us=calls * headroom.low_us,
            actions=[Hint(a.kind, calls * a.saves_us, calls * a.saves_low_us, a.text) for a in actions],
            tune_for=next((each.target for each in paying), None),
        )

    def _saving(self, tuned: Tuned) -> Saving | None:
        if self.at_limit or tuned.target == ANY.name:
            return None
        if self.ran is None:
            return saving_over_profile(tuned.best, self.time_us)
        explained = saving_over_model(tuned.best, self.ran, self.time_us)
        if self.is_unexplained and (whole := saving_over_profile(tuned.best, self.time_us)):
            return whole._replace(low_us=explained.low_us if explained else 0.0)
        return explained

    def _hints(self) -> list[Hint]:
        """Gives the changes to the problem that would pay with the operator that the user runs now."""
        stand_in = self.bank or self.kernel
        if self.at_limit or stand_in is None:
            return []
        if self.ran is not None:
            hints = find_hints(self.ran, _operators_tiling, self.time_us)
        else:
            doubt = f" We cannot model {self.profiled.op or 'your kernel'}'s tiling, so time the change first."
            found = tuned_hints(stand_in.search, self.time_us, stands_in=True)
            hints = [replace(hint, text=hint.text + doubt) for hint in found]
        is_a_guess = not {"trans_a", "trans_b"}.isdisjoint(self.profiled.assumed)
        return [hint for hint in hints if not (hint.kind == TRANSPOSE and is_a_guess)]

    def _sweep_action(self, tuned: Tuned, saving: Saving) -> Hint:
        if tuned is not self.bank:
            format = next(name for name, each in FORMATS.items() if tuned.target in each.targets)
            text = (
                f"Call the {tuned.best.proposal(0).kernel.name} kernel of {tuned.target} in its place. Sweep with "
                f"`target: {tuned.target}`, export with `--format {format}`, and build it as a custom operator."
            )
            return Hint(KERNEL, *saving, text)
        # An export takes an entry on the model's word only where the model knows what it replaces.
        is_modelled = self.ran is not None and not self.is_unexplained
        options = "`target: cann`" if is_modelled else "`target: cann` and `evaluator: torch` on your device"
        text = (
            f"Give {self.profiled.op} an entry in its tuning bank; nothing is rebuilt. Sweep with {options}, and "
            "export with `--format cann-bank`."
        )
        return Hint(BANK, *saving, text)

    def _notes(self) -> list[str]:
        problem, notes = self.profiled.problem, []
        if self.ran is not None and self.is_unexplained:
            notes.append(
                f"We predict {microseconds(self.ran.time_us[0])} us for the tiling that {MATMUL} should pick. If it "
                "did, the cause is not the tiling but other work on the chip or a cost that we do not model, and "
                "tuning will not remove it. Time this matmul alone first."
            )
        if problem.groups > 1:
            notes.append("A profile does not show how many rows each group got. We took all m, spread at random.")
        elif self.time_us < self.limit_us:
            notes.append("The profile is faster than this chip can be. Check --chip.")
        return notes
