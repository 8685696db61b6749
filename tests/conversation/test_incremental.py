"""After every batch of records, the incremental assembly is the whole one."""

from random import Random

import pytest
from msgspec.structs import replace

from abs_otel.conversation import IncrementalAssembly, assemble
from abs_otel.dialects import Observer
from tests.conversation.odd_dialogues import OddDialogue, without_content
from tests.conversation.spans import assistant, call, chat, result, span, tool, user
from tests.dialects.test_recordings import SETTINGS, every_recording, observed


def batches(observations, chance):
    """As spans end, with a few late ones or in any order, and cut at random."""
    late = chance.choice([0, 0, 0.1, 1])
    places = {
        id(each): chance.uniform(0, len(observations)) if chance.random() < late else place
        for place, each in enumerate(observations)
    }
    waiting, size = sorted(observations, key=lambda each: places[id(each)]), chance.choice([1, 3, 8, 0])
    while waiting:
        whole_trace = next((n for n, each in enumerate(waiting) if each.trace_id != waiting[0].trace_id), len(waiting))
        count = chance.randint(1, size) if size else whole_trace
        yield waiting[:count]
        del waiting[:count]


def check(arrivals, resumed=False):
    """Returns for each batch how many records were read."""
    arrived, growing, steps, work = [], None, [], []
    for batch in arrivals:
        arrived += batch
        if not (growing and growing.add(batch)):
            growing = IncrementalAssembly([*arrived], SETTINGS, not resumed)
        conversation = growing.assembly.conversation("c", True)
        assert conversation == assemble("c", arrived, SETTINGS, resumed=resumed)
        assert conversation.steps[: growing.kept] == steps[: growing.kept]
        steps = [replace(step) for step in conversation.steps]
        work.append(growing.work)
    return work


@every_recording
def test_recordings_in_any_order_and_with_content_in_only_some_turns(recording):
    for name, observations in observed(recording).items():
        for seed in range(4 if name else 0):
            chance = Random(f"{name} {seed}")
            blind = {each.trace_id for each in observations if seed > 1 and Random(each.trace_id).random() < 0.5}
            shown = [without_content(each) if each.trace_id in blind else each for each in observations]
            check(batches(sorted(shown, key=lambda each: each.end), chance))


@pytest.mark.parametrize("first", range(0, 2000, 500))
def test_odd_dialogues(first):
    spared = 0
    for seed in range(first, first + 500):
        observations = OddDialogue(chance := Random(seed)).observations
        work = check(batches(observations, chance), resumed=seed % 5 == 0)
        spared += bool(work) and work[-1] < len(observations)
    assert spared > 50, "too few were assembled in part for this to show anything"


@pytest.mark.parametrize("repeats_history", [True, False])
@pytest.mark.parametrize("id", ["call {}", "always the same"])
def test_a_turn_costs_its_own_records_however_many_came_before(repeats_history, id):
    history, arrivals = [], []
    for n in range(30):
        history = [*history * repeats_history, user(f"Where is order {n}?")]
        root, asked = span("turn", 10 * n, 10 * n + 9, trace=n + 1), assistant(call("find", id.format(n), order=n))
        first = [chat(10 * n + 1, history, asked, parent=root), tool(10 * n + 2, "find", id.format(n), parent=root)]
        history += [asked, result(id.format(n), "sent")]
        history.append(answer := assistant(f"Order {n} is on its way."))
        arrivals += [first, [chat(10 * n + 3, history[:-1], answer, parent=root), root]]
    assert check(map(Observer(SETTINGS).observe, arrivals)) == [2, 4] * 30
