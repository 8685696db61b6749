"""Sessions and settings, compiled: a conversation goes in, its verdicts come out."""

import hashlib
from collections.abc import Container, Iterator, Sequence
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from abs_otel.conversation import handoff_target
from abs_otel.engine.definitions import Definition
from abs_otel.engine.scripted_runs import RUNNER_SERVICE
from abs_otel.engine.token_values import TokenValues, restored, swapped
from abs_otel.matching import Matcher, ModelLoader
from abs_otel.model import Conversation, Match, MatchedBy, Step, Verdict
from abs_otel.rules import Ask, Guard, Guards, Sources
from abs_otel.spec import Session
from abs_otel.spec.sessions import with_policies
from abs_otel.spec.settings import MonitorSettings
from abs_otel.units import counted


class Judgement(Struct, gc=False):
    conversation: Conversation
    matches: list[Match]
    verdicts: list[Verdict]
    closed: bool = True


class Rulebook:
    def __init__(self, sessions: Sequence[Session], settings: MonitorSettings, load_model: ModelLoader) -> None:
        sessions = [session for session in sessions if not session.run_settings]  # those are tests alone
        self.source = sessions, settings  # from which another process can make the same
        self.sessions = {session.name: session for session in sessions}
        self.settings = settings = with_policies(settings, sessions)
        self.matcher = Matcher(sessions, settings, load_model)
        self.guards = Guards(sessions, settings)
        guards = [(name, guard) for name in self.sessions for guard in self.guards.of(name)]
        self.enforceable = [(name, guard.name) for name, guard in guards if guard.gated]
        self.judged = {(name, guard.name) for name, guard in guards if guard.judged and settings.judges.enabled}
        self.fingerprint = hashlib.sha256((written := repr((sessions, settings))).encode()).hexdigest()[:12]
        self.token_values = TokenValues(written)
        self.may_fail_at_once = lru_cache(maxsize=4096)(self._may_fail_at_once)
        self.definition = cache(lambda name: Definition.of(self.sessions[name], settings))
        self.digest = cache(lambda name: self.definition(name).digest())

    def judge(self, conversation: Conversation, ask: Ask | None = None) -> Judgement:
        """The verdicts as if the conversation ended here."""
        matches = self.match(conversation)
        return Judgement(conversation, matches, self.verdicts(conversation, matches, ask))

    def match(self, conversation: Conversation) -> list[Match]:
        matches = self.matcher.match(self.with_named_values(conversation))
        if RUNNER_SERVICE in conversation.services:
            return [replace(match, matched_by="run", why="A scripted run started it.") for match in matches]
        return matches

    def verdicts(
        self,
        conversation: Conversation,
        matches: list[Match],
        ask: Ask | None = None,
        sources: Sources | None = None,
        only: Container[str] | None = None,
    ) -> list[Verdict]:
        if values := self.token_values.of(conversation, thorough=True) if conversation.tokens and matches else {}:
            conversation, sources = restored(conversation, values), None
        verdicts = [
            verdict for match in matches for verdict in self.guards.judge(conversation, match, ask, sources, only)
        ]
        for verdict in verdicts if values else ():
            verdict.reason = swapped(verdict.reason, {value: token for token, value in values.items()})
        return verdicts

    def with_named_values(self, conversation: Conversation) -> Conversation:
        """With each value that a rule names in place of its token."""
        if not conversation.tokens:
            return conversation
        return restored(conversation, self.token_values.of(conversation, thorough=False))

    def _may_fail_at_once(self, tool: str | None) -> bool:
        """Whether a call of this tool may be an offence that waits for nothing. None is a hand-off."""
        steps = [Step("assistant", "calls", tool, partial=True), Step("tool", "responds", tool, partial=True)]
        if tool is None or handoff_target(tool, None, self.settings) is not None:
            steps.append(Step("assistant", "hands_off", partial=True))
        return self.guards.watch_any(steps)

    def __str__(self) -> str:
        policies = sum(session.policy is not None for session in self.sessions.values())
        sessions = len(self.sessions) - policies
        named = [counted(sessions, "session")] * bool(sessions)
        return " and ".join(named + [f"{policies} {'policy' if policies == 1 else 'policies'}"] * bool(policies))

    def is_sampled(self, address: str) -> bool:
        """Whether judges are asked about an episode. Its address decides, so that a restart draws the same lot."""
        lot = int.from_bytes(hashlib.sha256(address.encode()).digest()[:4])
        return lot < self.settings.judges.sample * 2**32

    def reachable(self) -> Iterator[tuple[str, Guard, MatchedBy]]:
        """Each session's guards, once for every way in which the session can be chosen."""
        for name in self.sessions:
            ways: list[MatchedBy] = [*self.matcher.ways(name), "run"]
            yield from ((name, guard, way) for guard in self.guards.of(name) for way in ways)
