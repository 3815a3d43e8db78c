"""Keeping the best policy that a run has passed through.

Payoffs are learned from each other, so the policy of a population wanders, and the last need not
be the best. Frozen populations therefore play test episodes, without exploring.
"""

import dataclasses
import math
import statistics

from jxcsf.xcsf import Population

_TRIAL_EPISODES = 5
_REMEMBERED_EPISODES = 10


@dataclasses.dataclass(frozen=True)
class Contender:
    """A frozen population, and the returns of its latest test episodes."""

    population: Population
    returns: tuple[float, ...] = ()

    @property
    def score(self) -> float:
        return statistics.fmean(self.returns)


@dataclasses.dataclass(frozen=True)
class Contest:
    """A challenger that keeps up with the champion through a trial takes its place.

    After each that does not, the champion plays again. So one that was only lucky does not last,
    and nor does one that the environment has left behind.
    """

    champion: Contender | None = None
    challenger: Contender | None = None
    is_champions_turn: bool = False

    def next_player(self, latest: Population) -> Contender:
        """Who plays the next test episode."""
        return (self.champion if self.is_champions_turn else self.challenger) or Contender(latest)

    def after(self, player: Contender, total_reward: float) -> "Contest":
        """The contest once `next_player` has earned a return."""
        returns = (*player.returns, total_reward)[-_REMEMBERED_EPISODES:]
        player = Contender(player.population, returns)
        if self.is_champions_turn:
            return Contest(player)
        to_beat = self.champion.score if self.champion else -math.inf
        if player.score < to_beat:
            return Contest(self.champion, is_champions_turn=True)
        # Where returns have a ceiling, a draw says little until it has lasted.
        needed = _TRIAL_EPISODES if player.score > to_beat else _REMEMBERED_EPISODES
        return Contest(self.champion, player) if len(returns) < needed else Contest(player)
