"""Which sessions apply to a conversation: by attribute, then by binding, then by similarity."""

from collections.abc import Sequence
from functools import cached_property

from abs_otel.conversation.model import Conversation
from abs_otel.matching.bindings import Bindings, Facts
from abs_otel.matching.embeddings import chosen_model, load_model
from abs_otel.matching.match import Match, MatchedBy
from abs_otel.matching.similarity import Alike, Nearest, Similarity
from abs_otel.matching.targets import Targets
from abs_otel.matching.words import OPENINGS, Message, user_messages
from abs_otel.names import fold
from abs_otel.spec import MonitorSettings, Session
from abs_otel.spec.settings import AppliesTo


class Matcher:
    """Never guesses from what the agent did: a misrouted request would match the wrong route's session, and pass."""

    def __init__(self, sessions: Sequence[Session], settings: MonitorSettings) -> None:
        self._settings = settings
        self._order = {session.name: index for index, session in enumerate(sessions)}
        self._folded = {fold(name): name for name in self._order}
        self._applies_to = {name: settings.of(name).applies_to for name in self._order}
        self._global = {
            name: Match(name, "binding", "It applies to all conversations.")
            for name, applies_to in self._applies_to.items()
            if applies_to == "all"
        }
        bound = {name: applies_to for name, applies_to in self._applies_to.items() if isinstance(applies_to, AppliesTo)}
        self._bindings = Bindings(bound, Targets(settings.targets))
        self._model = chosen_model(settings.similarity.model)
        self._unbound = [s for s in sessions if self._applies_to[s.name] is None and self._model != "off"]
        self._alternatives = len(self._bindings.worded) + len(self._unbound)

    def match(self, conversation: Conversation) -> list[Match]:
        """Each session at most once, by its surest way, in the order in which the sessions were given."""
        facts = self._bindings.facts(conversation)
        found = self._by_words(conversation, facts) if self._alternatives else {}
        for name in self._bindings.by_facts(facts) if facts else ():
            found[name] = Match(name, "binding", self._bindings.why[name])
        found.update(self._global)
        for value in conversation.named_sessions:
            if named := self.session_named(value):
                found[named] = Match(named, "attribute", "A span or its resource names it in abs.session.")
        return [found[name] for name in sorted(found, key=self._order.__getitem__)]

    def ways(self, session_name: str) -> tuple[MatchedBy, ...]:
        """How the session can be chosen, apart from `run`."""
        if self._applies_to[session_name] is not None:
            return "attribute", "binding"
        return ("attribute",) if self._model == "off" else ("attribute", "similarity")

    def session_named(self, value: str) -> str | None:
        """The session that a value of `abs.session` names."""
        return value if value in self._order else self._folded.get(fold(value))

    def prepare(self) -> None:
        """Loads the model now, if a session needs one. Otherwise the first guess does, and may raise `InputError`."""
        self.nearest("")

    def nearest(self, text: str) -> Nearest | None:
        """What similarity makes of one message, or None if no session is chosen that way."""
        return self._similarity.nearest(text) if self._unbound else None

    def alike(self) -> list[Alike]:
        return self._similarity.alike() if len(self._unbound) > 1 else []

    @cached_property
    def _similarity(self) -> Similarity:
        options = self._settings.similarity
        model = load_model(self._model, options.model_dir)
        return Similarity(self._unbound, self._settings.ignore_examples, model, options.threshold, options.margin)

    def _by_words(self, conversation: Conversation, facts: Facts) -> dict[str, Match]:
        messages = user_messages(conversation)
        guessing = bool(self._unbound) and not conversation.named_sessions
        for position, (index, text) in enumerate(messages[:OPENINGS]):
            if names := self._bindings.by_words(text, facts):
                matches = {}
                for name in names:
                    rivals = tuple(other for other in names if other != name)
                    changed = self._topic_change(name, messages[position + 1 :], facts, guessing)
                    matches[name] = Match(name, "binding", self._bindings.why[name], index, rivals, changed)
                return matches
        for position, (index, text) in enumerate(messages[:OPENINGS] if guessing else ()):
            if text and (nearest := self._similarity.nearest(text)).matches and nearest.session:
                why = f"The user's opening is like it: {nearest.score:.2f}, ahead of the next by {nearest.lead:.2f}."
                changed = self._topic_change(nearest.session, messages[position + 1 :], facts, guessing)
                return {nearest.session: Match(nearest.session, "similarity", why, index, (), changed)}
        return {}

    def _topic_change(self, name: str, later: list[Message], facts: Facts, guessing: bool) -> int | None:
        """The first of the later messages that fits another session chosen by words, and not this one."""
        for index, text in later if self._alternatives > 1 else ():
            fitting = self._bindings.by_words(text, facts)
            if text and guessing and name not in fitting:
                nearest = self._similarity.nearest(text)
                fitting += [nearest.session] if nearest.matches and nearest.session else []
            if fitting and name not in fitting:
                return max(index, 0)
        return None
