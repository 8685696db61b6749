"""`never`: no step matches."""

from abs_otel.language.certainty import YES
from abs_otel.rules.common.conversation_view import JUDGED_APART, Check, ConversationView
from abs_otel.rules.common.finding import Finding, failed, not_applied, passed
from abs_otel.rules.common.inconclusive import may_have_happened
from abs_otel.rules.common.session_view import RuleContext
from abs_otel.spec import rules


def build(rule: rules.Never, context: RuleContext) -> Check:
    selector = context.session.selector(rule.match)
    # A ban on some arguments applies only where the call was made.
    call = selector.arguments and context.session.selector(rule.match.model_copy(update={"with_": None}))
    # Other turns, judged as conversations of their own, are held to the same ban.
    despite = () if context.negated else ("other_turns",)

    def check(view: ConversationView) -> Finding:
        fits = list(view.suspects(selector))
        if certain := [index for index, fit in fits if fit == YES]:
            reason = f"Expected no `{selector.words}`, but {view.describe(certain[0])}."
            return failed(reason, *certain, wait=view.wait_for(certain, on_arguments=bool(selector.arguments)))
        is_kept = not (
            context.negated or (view.conversation.context and any(selector.scan(view.history, wanted=False)))
        )
        apart = JUDGED_APART if is_kept and view.conversation.identified else despite
        hidden = may_have_happened(selector, view, fits[0][0] if fits else None, view.start, despite=apart)
        if hidden is None and call and not any(call.scan(view, view.start, wanted=False)):
            return not_applied(f"There was no `{call.words}` to check.")
        return hidden or passed(f"No step is `{selector.words}`.")

    return check
