"""The trial loop for measurements, whose outcomes come from the journal, whoever put them there."""

from collections.abc import Sequence

import optuna
from optuna.samplers import BaseSampler

from ascend_kernels.kernel import Proposal
from autotune.space.numbering import number_of
from autotune.space.space import Space
from autotune.tuning.journal import Journal, Key
from autotune.tuning.trials import TrialLoop, quiet_optuna


class MeasuringLoop(TrialLoop):
    """The sampler has a study of its own, in memory, since its parameters mean something only in this space."""

    def __init__(self, space: Space, sampler: BaseSampler, journal: Journal):
        super().__init__(space, sampler, journal.evaluator)
        self._journal = journal
        self._asked: dict[Key, optuna.Trial] = {}
        self._numbers: dict[Key, int | None] = {}

    def run(self, defaults: Sequence[Proposal], budget: int) -> int:
        """Stored trials of this space count towards the budget, and so do those that others are running."""
        journal, known = self._journal, {each.key for each in defaults}
        in_space = sum(self._number(each) is not None for each in defaults)
        free = min(in_space, self._space.legal - budget)  # defaults that are not counted
        with quiet_optuna():
            while True:
                self._catch_up(known)
                count = min(self._evaluator.batch, budget + free - len(self.tried))
                if count > 0:
                    asked, proposals = self._ask_batch(count)
                    self._asked |= {proposal.key: trial for trial, proposal in zip(asked, proposals, strict=True)}
                    journal.measure(proposals)
                elif any(self._number(proposal) is not None for proposal, _ in journal.running.values()):
                    journal.measure(())
                else:
                    return len(self.tried) - free

    def _catch_up(self, defaults: set[Key]) -> None:
        """Tells the sampler of every trial that has finished, and of which configs are taken."""
        for key, trial in self._journal.finished.items():
            if key not in self.finished and (key in defaults or self._number(trial.proposal) is not None):
                self.finished[key] = trial
                asked = self._asked.pop(key) if key in self._asked else self._ask_for(trial.proposal)
                self._tell(asked, trial.proposal, trial.outcome)
        taken = [trial.proposal for trial in self.finished.values()]
        taken += [proposal for proposal, _ in self._journal.running.values()]
        self.tried.clear()
        self.tried.update(number for each in taken if (number := self._number(each)) is not None)

    def _number(self, proposal: Proposal) -> int | None:
        if proposal.key not in self._numbers:
            self._numbers[proposal.key] = number_of(self._space, proposal)
        return self._numbers[proposal.key]
