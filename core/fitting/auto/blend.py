"""The last phase: the members get their weights, and their sum gets a log's drift and meets its total."""

from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.folds import FOLDS
from rsvr.core.fitting.auto.extrapolation import Origin, Rehearsal
from rsvr.core.fitting.auto.members import Candidate, Solved
from rsvr.core.fitting.auto.process.drift import Extrapolation, drift_of
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.auto.stacking import stacked
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.estimate import Line, Totals
from rsvr.core.model.function import Function
from rsvr.core.model.kinds import MemberName
from rsvr.core.model.member import Member

_CHANCE_ROWS = 4  # over a table's checked rows, this is what chance alone gains a member
_CLEARLY = 0.9  # of the process's error: averaging with a model that is only about as good gains nothing
_SLACK = 0.005  # of the total; a shift that met it exactly would also follow the noise of the largest rows
_MOST_TOTALLED, _MOST_REFITTED = 200_000, 40_000


@dataclass(frozen=True)
class Blend:
    prior: Prior
    trusted: Sample
    totals: Totals
    candidates: list[Candidate]
    """The process is the first."""
    weights: Floats = field(default_factory=lambda: np.ones(1))
    onward: Extrapolation = field(default_factory=Extrapolation)

    @property
    def shares(self) -> dict[MemberName, float]:
        shares = dict.fromkeys((each.name for each in self.candidates), 0.0)
        for candidate, weight in zip(self.candidates, self.weights.tolist(), strict=True):
            shares[candidate.name] += weight
        return {name: share for name, share in shares.items() if share}

    def by_origins(self, others: list[Candidate], origins: list[tuple[Mask, Indices]]) -> "Blend":
        """The process and the additive model begin with half each, since neither is better on the whole."""
        candidates = self.candidates + others
        usual = np.array([each.name in ("process", "additive") for each in candidates])
        usual = usual / usual.sum()
        rehearsed = [
            Origin.of(self.trusted, fitted, later, [each.refit(fitted) for each in candidates])
            for fitted, later in origins
        ]
        rehearsal = Rehearsal(self.prior, self.totals, rehearsed)
        onward, weights = rehearsal.best_extrapolation(usual), usual
        if origins and others:
            errors = [np.concatenate(rehearsal.errors(alone, onward)) for alone in np.eye(len(usual))]
            weights = stacked(np.array(errors), usual, rehearsal.caution(usual, onward))
        return replace(self, candidates=candidates, weights=weights, onward=onward)

    def by_folds(self, others: list[Candidate], process: Solved, start: Member) -> "Blend":
        """`start` is the SVR of all the rows.

        A model that does worse on rows that it has seen than the process does on unseen ones needs no folds.
        """
        rows = self.trusted.take(process.checked)

        def errors_of(predictions: Floats) -> Floats:
            return rows.y - np.clip(predictions, *self.totals.bounds)

        candidates, errors = list(self.candidates), [errors_of(process.held_out)]
        to_beat = _CLEARLY * _sizes(errors[0])
        for other in others if len(rows) >= FOLDS else ():
            seen = start if other.name == "svr" else other.refit(np.ones(len(self.trusted), dtype=np.bool_))
            if (_sizes(errors_of(seen.predict(rows.X))) < to_beat).all():
                own = errors_of(self._left_out(other, process.checked))
                if (_sizes(own) < to_beat).all():
                    candidates.append(other)
                    errors.append(own)
        weights = stacked(np.array(errors), np.eye(len(candidates))[0], _CHANCE_ROWS / len(rows))
        return replace(self, candidates=candidates, weights=weights)

    def held_out(self, process: Solved) -> Floats:
        """The members' sum at the checked rows, each fitted without that row."""
        predictions = self.weights[0] * process.held_out
        for candidate, weight in zip(self.candidates[1:], self.weights[1:], strict=True):
            if weight:
                predictions += weight * self._left_out(candidate, process.checked)
        return np.asarray(predictions)

    def function(self, allowed: Mask) -> tuple[Function, Line]:
        """From the marked ones of the trusted rows. The line is how meeting their total moved the members."""
        chosen = zip(self.candidates, self.weights.tolist(), strict=True)
        function = Function(tuple(each.refit(allowed).rescaled(weight) for each, weight in chosen if weight))
        rows = np.flatnonzero(allowed)
        if self.prior.clock:
            if not allowed.all():  # the last rows say where the drift stands
                latest = np.argsort(self.trusted.X[rows, self.prior.clock.time], kind="stable")
                rows = rows[
                    np.union1d(spread_rows(len(rows), _MOST_REFITTED), latest[-_MOST_REFITTED // 10 :])
                ]
            part = self.trusted.take(rows)
            drift = drift_of(self.prior, part, function.predict(part.X), self.totals, self.onward)
            return replace(function, drift=drift, bounds=self.totals.bounds), Line()
        return self.meeting_the_total(
            function.members, self.trusted.take(rows[spread_rows(len(rows), _MOST_TOTALLED)])
        )

    def meeting_the_total(self, members: tuple[Member, ...], sound: Sample) -> tuple[Function, Line]:
        line = self.totals.line(Function(members).predict(sound.X), sound, _SLACK)
        first, *rest = members
        members = (first.rescaled(*line), *(member.rescaled(line.gain) for member in rest))
        return Function(members, bounds=self.totals.bounds), line

    def _left_out(self, candidate: Candidate, checked: Indices) -> Floats:
        count, predictions = len(self.trusted), []
        for fold in np.array_split(checked, min(ceil(FOLDS * len(checked) / count), len(checked))):
            member = candidate.refit(np.isin(np.arange(count), fold, invert=True))
            predictions.append(member.predict(self.trusted.X[fold]))
        return np.concatenate(predictions)


def _sizes(errors: Floats) -> Floats:
    """A model must win by both, or one row far from the others would decide."""
    return np.array([np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors))])
