from random import Random

import pytest

from abs_otel.conversation.step_tokens import mark_tokens
from abs_otel.model import Step


@pytest.mark.parametrize(("count", "padding"), [(3, 0), (40, 0), (40, 9000), (1200, 9000)])
def test_each_step_gets_the_tokens_in_its_text_or_its_arguments(count, padding):
    chance = Random(count)
    tokens = [f"+1 ({n:04}) é.b@c" for n in range(count)]
    held = [tuple(sorted(chance.sample(tokens, chance.randrange(4)))) for _ in range(20)]
    steps = [Step("user", "says", None, " and ".join(each) + "x" * padding) for each in held[:-1]]
    steps.append(Step("assistant", "calls", "pay", None, {"to": list(held[-1])}))
    mark_tokens(steps, set(tokens))
    assert [step.tokens for step in steps] == held
