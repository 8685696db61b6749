"""Random observations of several turns, in which texts, names and IDs collide and any record may be odd or missing."""

from msgspec.structs import replace

from abs_otel.denial import MARK
from abs_otel.dialects import blocked_calls
from abs_otel.dialects.common.observations import (
    ASSISTANT,
    CALL,
    RESULT,
    USER,
    Agent,
    Flaw,
    ModelCall,
    Observation,
    Part,
    Sign,
    Stated,
    ToolRun,
)

_TOOLS = ("look_up", "look_up", "refund", "shop_refund", "transfer_to_billing", "handoff")
_WORDS = ("Yes", "Where is my order, please?", "It has shipped by now.", "Anything else?")


def without_content(seen):
    def blind(fact):
        if type(fact) is ModelCall:
            return replace(fact, input=None, output=None, system=())
        return replace(fact, arguments=None, result=None) if type(fact) is ToolRun else fact

    return replace(seen, facts=tuple(map(blind, seen.facts)))


class OddDialogue:
    """Each one has only a few kinds of oddity, so that most of its turns can be sealed."""

    def __init__(self, chance):
        self.observations, self._chance, self._rates = [], chance, {}
        self._history, self._time, self._count = [], 10_000, 0
        for turn in range(chance.randint(2, 6)):
            self._turn(f"trace{turn}")

    def _odd(self, kind):
        return self._chance.random() < self._rates.setdefault(kind, self._chance.choice([0] * 18 + [0.3, 0.3, 1]))

    def _fresh(self, kind, usual):
        self._count += 1
        return self._chance.choice(usual) if self._odd(kind) else f"{usual[0]} {self._count}"

    def _record(self, trace, parent, *facts, **fields):
        self._count += 1
        self._time += self._chance.choice([-15, 0]) if self._odd("overlap") else 20
        service = "other" if self._odd("service") else "shop"
        seen = Observation(trace, f"span{self._count}", parent, self._time, self._time + 10, service, facts=facts)
        seen = replace(without_content(seen) if self._blind else seen, **fields)
        if not self._odd("lost"):
            self.observations.append(seen)
        return seen

    def _turn(self, trace):
        self._time -= 300 * self._odd("skew")
        self._blind, began, own = self._odd("content off"), self._time + 15, len(self._history)
        self._history.append(asked := Part(USER, self._fresh("same words", _WORDS)))
        for _ in range(self._chance.choice([0, 1, 1, 2])):
            calls = [self._call() for _ in range(self._chance.choice([1, 1, 2]))]
            self._ask(trace, own, calls)
            for call in calls:
                self._run(trace, call)
        if not self._odd("no answer"):
            self._ask(trace, own, [Part(ASSISTANT, self._fresh("same words", _WORDS))])
        if self._odd("side call"):
            self._record(trace, "root", ModelCall((asked,), (Part(ASSISTANT, "A title"),), ("Give it a title",)))
        if self._odd("stated"):
            self._record(trace, "root", Stated("assistant", "calls", self._chance.choice(_TOOLS)))
        if self._odd("flaw"):
            self._record(trace, "root", Flaw(self._chance.choice(["sampled", "unreadable"])))
        if self._odd("sign"):
            self._record(trace, "root", signs=(Sign("history", "x", self._chance.choice(_TOOLS)),))
        said = tuple(self._history[-1:]) if self._odd("summary") else ()
        agent = (Agent(self._chance.choice(["triage", "billing"]), asked.text, said),) if self._odd("agent") else ()
        self._record(trace, "", *agent, span_id="root", start=began, end=self._time + 12)

    def _call(self):
        id = "" if self._odd("no ID") else self._fresh("same ID", ("a", "b"))
        name = self._chance.choice(_TOOLS if self._odd("hand-off") else _TOOLS[:4])
        return Part(CALL, f'{{"order": {self._chance.randrange(2)}}}', id, name)

    def _ask(self, trace, own, reply):
        history = self._history[own if self._odd("own turn") else -3 if self._odd("window") else 0 :]
        if self._odd("no calls in history"):
            history = [part for part in history if part.kind < CALL]
        shown = [*reply]
        if self._odd("several messages"):
            other, is_choice = Part(ASSISTANT, "Or this."), self._odd("choices")
            shown = [replace(part, message=n, alternative=is_choice) for n, part in enumerate([*reply, other], 1)]
        text_only = self._odd("text only")
        call = ModelCall(
            tuple(history),
            tuple(part for part in shown if not (text_only and part.kind == CALL)),
            (self._fresh("one prompt", ("Be kind",)) if self._odd("prompts") else "Be brief",),
            () if self._odd("no tools") else _TOOLS,
            response_id="r" if self._odd("response ID") else "",
            text_only=text_only,
            fetched=self._odd("fetched") and self._odd("response ID"),
        )
        self._record(trace, "root", call, **({"log_id": f"log{self._count}"} if self._odd("logged") else {}))
        self._history += reply

    def _run(self, trace, call):
        if self._odd("never ran"):
            return
        result = Part(RESULT, self._fresh("same result", ("ok",)), call.id)
        run = ToolRun(call.name, "" if self._odd("run without ID") else call.id, call.text, result.text)
        if self._odd("hand-off span"):
            run = ToolRun("", target=self._chance.choice(["billing", None]), handoff=True)
        if self._odd("retry"):
            self._record(trace, "root", replace(run, error=True))
        if self._odd("denied"):
            self._record(trace, "root", ToolRun(call.name, run.id, denial=MARK), convention=blocked_calls.DIALECT.name)
        if not self._odd("no tool span"):
            span = self._record(trace, "root", run)
            if self._odd("inner work"):
                self._record(trace, span.span_id, ModelCall((Part(USER, "Do it"),), (self._call(),)))
        self._history.append(result)
