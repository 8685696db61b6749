"""PromQL that alerts and panels share. It aggregates over instances, so one monitor and many workers look alike."""

# Scripted runs are tests, and break rules on purpose.
OBSERVED = 'matched_by!="run"'
FAILED = 'verdict="fail"'
DECIDED = 'verdict=~"pass|fail"'
SETTLED = 'verdict!="pending"'


def verdicts(window: str, *matchers: str, by: str = "session, rule") -> str:
    """How many verdicts observed traffic got in the window."""
    return f"sum by ({by}) (increase(abs_verdicts_total{{{', '.join([OBSERVED, *matchers])}}}[{window}]))"


def closed(window: str, matcher: str = "") -> str:
    return f"sum(increase(abs_conversations_closed_total{f'{{{matcher}}}' if matcher else ''}[{window}]))"


def unmatched_share(window: str) -> str:
    return closed(window, 'matched="false"') + " / " + closed(window)


def inconclusive_share(window: str, by: str = "session, rule") -> str:
    return verdicts(window, 'verdict="inconclusive"', by=by) + " / " + verdicts(window, SETTLED, by=by)


def last_failure(window: str, *matchers: str, offset: str = "") -> str:
    """When each rule last failed. The window remembers an instance that has gone since."""
    series = f"abs_last_failure_timestamp_seconds{{{', '.join(matchers)}}}[{window}]"
    return f"max by (session, rule) (max_over_time({series}{f' offset {offset}' if offset else ''}))"
