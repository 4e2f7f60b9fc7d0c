"""The study of all that one evaluator has measured for one problem, which processes and machines may share.

A stored trial names its kernel and its whole config, so it means the same in any space and any release.
"""

import socket
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread
from typing import Any

import optuna
import psutil
from optuna.distributions import IntDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from ascend_kernels.config import FIELDS
from ascend_kernels.field import Number
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.targets import kernels_for
from autotune.evaluators.base import Evaluator, Outcome
from autotune.evaluators.portable.rounds import extra_runs, warm_up_runs
from autotune.files.fingerprint import digest
from autotune.samplers.studies import quiet_optuna
from autotune.tuning.trials import Logbook, Trial
from hwmodel.support.errors import InputError

FORMAT = 1

_HEARTBEAT_SECONDS = 10
_SILENT_SECONDS = 120  # after which another machine's trial counts as abandoned; this allows for clocks that differ
_WAIT_SECONDS = 0.2
_PLOTTED = {name: IntDistribution(f.low, f.high) for name, f in FIELDS.items() if isinstance(f, Number)}


class Journal(Logbook):
    def __init__(self, storage: BaseStorage, problem: Problem, target: str, evaluator: Evaluator):
        super().__init__(problem, evaluator)
        self._storage = storage
        self._kernels = {(kernel.target, kernel.name): kernel for kernel in kernels_for(problem, target)}
        self._timeout = evaluator.timeout
        chip = problem.chip  # its timing constants and its file's name change no measurement
        # Options that are off are left out, so that one which a later release adds renames no study.
        switched_on = {name: value for name, value in problem.to_dict().items() if value not in ("none", False)}
        if problem.groups == 1:
            del switched_on["groups"]
        about = {
            "problem": switched_on | {"chip": chip.name, "cores": chip.cores, "clock_mhz": chip.clock_mhz},
            "target": target,
            "evaluator": evaluator.identity,
        }
        name = f"m={problem.m} k={problem.k} n={problem.n} {problem.dtype} {chip.name} {digest(about)}"
        with quiet_optuna():
            self.study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        self._id = storage.get_study_id_from_name(name)
        if (found := self.study.user_attrs.get("about", {}).get("format")) is None:
            self.study.set_user_attr("about", about | {"format": FORMAT})
        elif found > FORMAT:
            raise InputError(f"the stored trials have format {found}, and this release reads up to {FORMAT}; upgrade")
        self._read = self._failures_to_retry()  # trial numbers
        self.refresh()
        self.stored = set(self.finished)
        self.warm_up_runs = 0
        self._warm_up_with: Proposal | None = None
        self._warm_us: list[float] | None = None  # until the device has been warmed up

    def plan_warm_up(self, proposal: Proposal, trial_runs: int) -> None:
        """Has this config run on each device before the first measurement, if one is needed at all."""
        devices = self.evaluator.batch
        rounds = min(max(warm_up_runs(trial_runs) // devices, 1), extra_runs(trial_runs) // devices)
        self._warm_up_with, self.warm_up_runs = proposal, rounds * devices

    def warm_up(self) -> None:
        if self._warm_us is None and (proposal := self._warm_up_with):
            self._warm_us = []
            for _ in range(self.warm_up_runs // self.evaluator.batch):
                outcomes = self.evaluator.run_everywhere(self.problem, proposal)
                self._warm_us += [each.time_us for each in outcomes if each.time_us]
                if not self._warm_us:
                    break  # its trial will say why

    def repeated_us(self) -> list[tuple[float, float]]:
        """Pairs each time of the warm-up with the time of the same config's trial."""
        trial = self._warm_up_with and self.finished.get(self.key(self._warm_up_with))
        return [(each, trial.outcome.time_us) for each in self._warm_us or () if trial and trial.outcome.time_us]

    def read_note(self, name: str) -> dict[str, Any]:
        """Gives what `write_note` has stored with the study, or nothing."""
        return self.study.user_attrs.get(name, {})

    def write_note(self, name: str, note: dict[str, Any]) -> None:
        self.study.set_user_attr(name, note)

    def _failures_to_retry(self) -> set[int]:
        """Failures stand, unless the time limit has grown, or nothing worked at all and the set-up was at fault."""
        trials = self.study.get_trials(deepcopy=False)
        any_worked = any(trial.state == TrialState.COMPLETE for trial in trials)
        failed = (trial for trial in trials if trial.state == TrialState.FAIL)
        return {each.number for each in failed if not any_worked or each.user_attrs.get("timeout", 0) < self._timeout}

    def refresh(self) -> None:
        self.running = {}
        for trial in self.study.get_trials(deepcopy=False):
            if trial.number in self._read or (proposal := self._proposal(trial)) is None:
                continue
            if "outcome" in trial.user_attrs:
                outcome = Outcome(**trial.user_attrs["outcome"])
                self.finished.setdefault(self.key(proposal), Trial(proposal, outcome, trial.number))
                self._read.add(trial.number)
            elif trial.state == TrialState.RUNNING and _is_alive(trial.user_attrs):
                self.running.setdefault(self.key(proposal), (proposal, trial.number))
            elif trial.state == TrialState.RUNNING:
                self._close(self._storage.get_trial_id_from_study_id_trial_number(self._id, trial.number))

    def _proposal(self, trial: FrozenTrial) -> Proposal | None:
        """A field that was added since the trial was stored has the value that its kernel gives it."""
        stored = trial.user_attrs
        if (kernel := self._kernels.get((stored.get("target", ""), stored.get("kernel", "")))) is None:
            return None
        return Proposal(kernel, kernel.complete(self.problem, stored["config"]) | stored["config"])

    def run(self, proposals: Sequence[Proposal]) -> None:
        """Measures those that nobody else has claimed. With none to measure, it waits a little for the others."""
        if proposals:
            self.warm_up()
        claims = [(self._claim(proposal), proposal) for proposal in proposals]
        unfinished = {trial_id for trial_id, _ in claims}
        try:
            self.refresh()
            won = [(trial_id, proposal) for trial_id, proposal in claims if self._is_first(trial_id, proposal)]
            if not won:
                time.sleep(_WAIT_SECONDS)
                return
            outcomes = self.evaluator.evaluate(self.problem, [proposal for _, proposal in won])
            with self._heartbeat(unfinished), closing(_generator(outcomes)) as results:
                for place, outcome in results:
                    self._close(won[place][0], outcome)
                    unfinished.discard(won[place][0])
            if any(trial_id in unfinished for trial_id, _ in won):
                raise InputError("the evaluator gave no outcome for one of its proposals")
        finally:
            for trial_id in unfinished:
                self._close(trial_id)
            self.refresh()

    def _claim(self, proposal: Proposal) -> int:
        (kernel, config), process = proposal, psutil.Process()
        attributes = {
            **{"target": kernel.target, "kernel": kernel.name, "config": config, "timeout": self._timeout},
            **{"host": socket.gethostname(), "process": [process.pid, process.create_time()], "seen": time.time()},
        }
        plotted = {name: config[name] for name in _PLOTTED}
        trial = create_trial(
            state=TrialState.RUNNING, params=plotted, distributions={**_PLOTTED}, user_attrs=attributes
        )
        return self._storage.create_new_trial(self._id, trial)

    def _is_first(self, trial_id: int, proposal: Proposal) -> bool:
        """Two processes may claim a config at once. The storage numbers the claims, and the earlier one holds."""
        number = self._storage.get_trial_number_from_id(trial_id)
        key = self.key(proposal)
        return key not in self.finished and self.running.get(key, (None, None))[1] == number

    def _close(self, trial_id: int, outcome: Outcome | None = None) -> None:
        """A trial with no outcome was given up, and is stored as pruned."""
        with suppress(UpdateFinishedTrialError):
            state, values = TrialState.PRUNED, None
            if outcome:
                self._storage.set_trial_user_attr(trial_id, "outcome", vars(outcome))
                state, values = (TrialState.COMPLETE, [outcome.time_us]) if outcome.time_us else (TrialState.FAIL, None)
            self._storage.set_trial_state_values(trial_id, state, values)

    @contextmanager
    def _heartbeat(self, trial_ids: set[int]) -> Iterator[None]:
        def beat() -> None:
            while not done.wait(_HEARTBEAT_SECONDS):
                for trial_id in list(trial_ids):
                    with suppress(UpdateFinishedTrialError):
                        self._storage.set_trial_user_attr(trial_id, "seen", time.time())

        done = Event()
        Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def _generator(items: Iterator[Any]) -> Generator[Any, None, None]:
    """Closing this closes `items` too, so that an interrupted evaluator ends its programs at once."""
    yield from items


def _is_alive(claim: dict[str, Any]) -> bool:
    if claim["host"] != socket.gethostname():
        return time.time() - claim["seen"] < _SILENT_SECONDS
    pid, started = claim["process"]
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
