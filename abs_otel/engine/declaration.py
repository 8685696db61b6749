"""A verdict is provisional until no record that is still on its way could undo it. Then it is declared, once."""

from collections.abc import Callable
from itertools import takewhile
from operator import attrgetter

from msgspec.structs import replace

from abs_otel.engine.rulebook import Judgement, Rulebook
from abs_otel.engine.state import NEVER, Counted, Episode, ProvisionalVerdict
from abs_otel.engine.updates import Change
from abs_otel.model import Step, Verdict

_rule_of: Callable[[Verdict | Counted], tuple[str, str, str]] = attrgetter("session", "rule", "matched_by")


def set_provisional(
    episode: Episode, judgement: Judgement, rulebook: Rulebook, settle: float, *, judging: bool
) -> None:
    """Keeps a judgement in its episode, with the time at which each verdict may be declared."""
    steps = judgement.conversation.steps
    counted, ignoring = _by_rule(episode.counted), bool(rulebook.settings.ignore_spans)
    episode.provisional, episode.digests = [], [rulebook.digest(match.session) for match in judgement.matches]
    for verdict in judgement.verdicts:
        awaits_judge = judging and (verdict.session, verdict.rule) in rulebook.judged
        if awaits_judge and not rulebook.is_sampled(episode.address):
            continue
        step, at = steps[verdict.evidence[0] if verdict.evidence else -1], NEVER
        offending = [steps[n] for n in verdict.evidence] if _offences(verdict) else []
        if offending and (before := counted.get(_rule_of(verdict))) and before.offences < len(offending):
            step = _undeclared(offending, before)
        if verdict.verdict == "fail":
            at = _quiet_at(traces_awaited(verdict, step, judgement, ignoring), episode.traces, settle)
        marks = tuple((each.key, each.span_id) for each in offending) if offending else ()
        episode.provisional.append(ProvisionalVerdict(verdict, at, step.trace_id, step.span_id, awaits_judge, marks))


def has_undeclared_failure(episode: Episode) -> bool:
    """Whether one is waiting, which a new record may undo."""
    counted = _by_rule(episode.counted)
    return any(
        (before := counted.get(_rule_of(each.verdict))) is None
        or before.verdict != "fail"
        or before.offences < _offences(each.verdict)
        for each in episode.provisional
        if each.at != NEVER
    )


def hear_judge(episode: Episode, verdicts: list[Verdict]) -> None:
    by_rule = {_rule_of(verdict): verdict for verdict in verdicts}
    for each in episode.provisional:
        if each.awaits_judge:
            each.verdict, each.awaits_judge = by_rule.get(_rule_of(each.verdict), each.verdict), False


def traces_awaited(verdict: Verdict, step: Step, judgement: Judgement, ignoring: bool) -> list[str] | None:
    """The traces that must go quiet before `step` counts as a failure, or None if only the end will do.

    `ignoring` says that `ignore_spans` is set, so that an ancestor yet to come may take the step away.
    """
    if verdict.verdict != "fail" or verdict.wait == "close":
        return None
    steps = judgement.conversation.steps
    before = [*takewhile(lambda each: each is not step, steps), step]
    # An ancestor may also bring `abs.session`, which overrules a guess.
    needs_ancestors = verdict.wait == "ancestors" or ignoring or verdict.matched_by == "similarity"
    awaited = [step.trace_id] if needs_ancestors and not step.rooted else []
    if verdict.wait == "settle":
        # What is missing, or counted twice, may be in an earlier trace whose records are still coming in.
        awaited += {each.trace_id for each in before}
    match = next(match for match in judgement.matches if match.session == verdict.session)
    if match.requested is not None:
        awaited.append(steps[match.requested].trace_id)
    if match.opening is not None:
        # The user's words chose the session. They may be a tool's inner prompt, or not the latest on the topic.
        choices = [match.opening, match.alone_from, *(back for _, back in match.pauses)]
        words = [steps[index] if index >= 0 else step for index in choices if index is not None and index < len(before)]
        awaited += [each.trace_id for each in words if not each.rooted]
        if not any(each.actor == "user" and each.trace_id == step.trace_id for each in steps):
            awaited.append(step.trace_id)
    return awaited


def _quiet_at(awaited: list[str] | None, arrivals: dict[str, float], settle: float) -> float:
    if awaited is None:
        return NEVER
    return max((arrivals[trace_id] + settle for trace_id in awaited if trace_id in arrivals), default=0.0)


def _offences(verdict: Verdict) -> int:
    return len(verdict.evidence) if verdict.verdict == "fail" and verdict.wait != "close" else 0


def _undeclared(offending: list[Step], before: Counted) -> Step:
    """The first offence that has not been declared. Of calls that are alike, a late one may take another's key."""
    if not before.offending:
        return offending[before.offences]
    keys, spans = map(set, zip(*before.offending, strict=True))
    return min(offending, key=lambda step: (step.span_id in spans, step.key in keys))


def declare(episode: Episode, now: float, changes: list[Change]) -> float:
    """Declares what is due and new, and returns when the next verdict is due."""
    counted, next_at = _by_rule(episode.counted), NEVER
    for each in episode.provisional:
        if each.awaits_judge:
            continue
        if each.at > now and not episode.closed:
            if each.at < next_at:
                next_at = each.at
            continue
        verdict = each.verdict
        offences = _offences(verdict)
        before = counted.get(key := _rule_of(verdict))
        repeat = before is not None and before.verdict == verdict.verdict
        # By their number and not their keys, since an offence whose key has changed is no further one.
        if before is None or not repeat or offences > before.offences or verdict.applied > before.applied:
            session, rule, matched_by = key
            counted[key] = Counted(
                session, rule, verdict.type, matched_by, verdict.verdict, offences, each.offending, verdict.applied
            )
            changes.append(Change(episode.id, verdict, each.trace_id, each.span_id, repeat, episode.address))
        elif offences == before.offences:
            before.offending = each.offending
    episode.counted = list(counted.values())
    return next_at


def declared(episode: Episode) -> list[Verdict]:
    """The episode's verdicts as they stand: `pending`, but for those that have been declared."""
    failed = {_rule_of(each) for each in episode.counted if each.verdict == "fail"}
    verdicts = []
    for each in episode.provisional:
        verdict = each.verdict
        if each.awaits_judge:
            verdict = replace(pending(verdict), reason="A judge is asked once the conversation has closed.")
        elif not episode.closed and not (verdict.verdict == "fail" and _rule_of(verdict) in failed):
            verdict = pending(verdict)
        verdicts.append(verdict)
    return verdicts


def with_pending(episode: Episode, rulebook: Rulebook) -> Episode:
    """For a list: an open episode whose rules have not run, with a stand-in for each."""
    if episode.closed or episode.provisional:
        return episode
    guards = ((m, g) for m in episode.matches if m.session in rulebook.sessions for g in rulebook.guards.of(m.session))
    verdicts = (Verdict(match.session, match.matched_by, g.name, g.type, "pending", "") for match, g in guards)
    return replace(episode, provisional=[ProvisionalVerdict(verdict, NEVER, "", "") for verdict in verdicts])


def pending(verdict: Verdict) -> Verdict:
    if verdict.verdict == "pending":
        return verdict
    would = "not apply" if verdict.standing == "not_applied" else f"be {verdict.verdict!r}"
    reason = f"The conversation is still open. If it ended now, this would {would}: {verdict.reason}"
    return replace(verdict, verdict="pending", reason=reason, code="", evidence=())


def _by_rule(counted: list[Counted]) -> dict[tuple[str, str, str], Counted]:
    return {_rule_of(each): each for each in counted} if counted else {}
