"""When an open episode's new records are reviewed, and how fully. Neither has any bearing on its verdicts."""

from abs_otel.engine.declaration import has_undeclared_failure
from abs_otel.engine.observed import Observed
from abs_otel.engine.rulebook import Rulebook
from abs_otel.engine.state import NEVER, Episode

_LITTLE_WORK, _REST_PER_WORK = 400, 0.0005
_SAMPLE = 200  # episodes


def review_at(episode: Episode, observed: Observed, rulebook: Rulebook, settle: float) -> float:
    """At once if a failure could be declared at once. Any other waits for `settle`, so the review may too."""
    is_urgent = not episode.steps or observed.has_stated_steps or any(map(rulebook.may_fail_at_once, observed.tools))
    if is_urgent or rulebook.guards.watch_messages or has_undeclared_failure(episode):
        return episode.judge_after
    episode.review_by = min(episode.review_by, episode.arrived + settle)
    return max(episode.judge_after, episode.review_by)


def rest(episode: Episode, work: float, now: float) -> None:
    """After much work, in proportion to it, so that a large episode leaves most of the time to the others."""
    episode.judge_after, episode.review_by = now + work * _REST_PER_WORK if work > _LITTLE_WORK else 0.0, NEVER


class Arrivals:
    """Where most conversations come whole, as one turn does, judging each in full at once spares a second pass."""

    def __init__(self) -> None:
        self.come_whole = False
        self._new = self._continued = 0

    def note(self, *, is_new: bool) -> None:
        self._new += is_new
        self._continued += not is_new
        if self._new + self._continued == _SAMPLE:
            self.come_whole, self._new, self._continued = 4 * self._continued < self._new, 0, 0
