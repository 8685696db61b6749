from collections import Counter

import pytest

from abs_otel.designer import yaml_text
from abs_otel.designer.backtest import Backtest, Traffic
from abs_otel.designer.starting_points import session_from
from abs_otel.designer.usual_guards import Answers, guard_for
from abs_otel.editor.draft import Draft
from abs_otel.engine.driver import assemble_all
from abs_otel.errors import InputError
from abs_otel.spec import MonitorSettings
from tests.support.shop_policy import shop_traffic
from tests.support.spans import turn

TRAFFIC = Traffic(assemble_all([*shop_traffic(3, 2, 1), *turn("blind", "cancel_order")], MonitorSettings()))


def counts(backtest, tmp_path, guards, **more):
    text = "\n".join(yaml_text.document({"policy": "P", **more, "guards": guards}))
    draft = Draft(tmp_path / "a.policy.yaml", text, None)
    assert draft.problems == []
    return [+each.counts for each in backtest.run(draft, []).rules.values()]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (("look_up_first", "cancel_order", "order_id"), {"pass": 5, "fail": 1, "not_applied": 1}),
        (
            ("field_must_be", "cancel_order", "order_id", "status", 'pending, it\'s "odd"'),
            {"pass": 2, "fail": 3, "inconclusive": 1, "not_applied": 1},
        ),
        (("limit", "cancel_order", "order_id", "", "5000"), {"pass": 6, "not_applied": 1}),
        (("at_most", "cancel_order", "", "", "0"), {"fail": 6, "pass": 1}),
        (("ask_first", "cancel_order"), {"fail": 6, "not_applied": 1}),
        (("never", "cancel_order"), {"fail": 6, "pass": 1}),
    ],
)
def test_each_usual_guard_loads_and_judges(tmp_path, answers, expected):
    assert counts(Backtest(TRAFFIC), tmp_path, [guard_for(Answers(*answers))]) == [Counter(expected)]


def test_a_form_with_a_gap_or_no_number_says_which():
    with pytest.raises(InputError, match="its argument"):
        guard_for(Answers("limit", "refund"))
    with pytest.raises(InputError, match="not a number"):
        guard_for(Answers("limit", "refund", "amount", value="1 || true"))


def test_what_is_remembered_between_edits_equals_a_fresh_backtest(tmp_path):
    kept, seen = Backtest(TRAFFIC), []
    guard = {"id": "g", "type": "require", "match": {"action": "calls", "target": "cancel_order"}, "that": "fine"}
    for wanted, more in (
        ("pending", {}),
        ("delivered", {}),
        ("delivered", {"tool_errors": "deliver"}),
        ("pending", {"applies_to": {"user_says": "Refund"}}),
    ):
        lets = {"wanted": repr(wanted), "fine": "latest({'order_id': args.order_id}).status == wanted"}
        seen.append(counts(kept, tmp_path, [guard], let=lets, **more))
        assert seen[-1] == counts(Backtest(TRAFFIC), tmp_path, [guard], let=lets, **more)
    assert len(set(map(repr, seen))) == 4


def test_a_session_from_a_conversation_loads(tmp_path):
    (conversation,) = assemble_all(turn("c", words="Refund {{this}}: #4417"), MonitorSettings())
    draft = Draft(tmp_path / "a.abs.yaml", session_from(conversation, "no"), None)
    assert (draft.problems, draft.sessions[0].name) == ([], "no")
    assert [each.action for each in draft.sessions[0].behaviors] == ["says", "calls", "responds", "informs"]
