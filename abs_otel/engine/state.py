"""What the engine remembers.

Between calls the engine holds only recent non-agent spans and a bounded cache, so its memory does not grow with the
number of open conversations and a restart has nothing to load. These structs are stored as MessagePack arrays: the
order of their fields is part of the store's format, so add new ones at the end, with a default.

Times named `due`, `at` or `arrived` are seconds on the engine's clock, which the caller keeps and may stop.
"""

from collections import Counter

from msgspec import Struct

from abs_otel.denial import GuardName
from abs_otel.dialects.common.observations import Observation
from abs_otel.engine.addresses import address
from abs_otel.engine.counters import BLOCKED
from abs_otel.model import Conversation, Match, Verdict

NEVER = float("inf")
EPISODE_SILENCE = 3600 * 10**9
# From this many spans on, a trace is stored by what each request adds.
LARGE_TRACE = 256
_OPENING_LENGTH = 200

Identity = tuple[str, str, str]
Offence = tuple[str, str]  # a step's key, and its span


class Timing(Struct, frozen=True):
    idle_timeout: float = 600.0
    settle: float = 10.0

    @property
    def backoff(self) -> float:
        """How long senders get to retry before their silence counts again. Exporters back off for up to 30 s."""
        return min(3 * self.settle, 30.0)


class Trace(Struct, array_like=True, gc=False):
    """The shape of a trace, which decides the conversation of each of its spans."""

    id: str
    links: dict[str, tuple[str, int]] = {}  # span -> (parent, start)
    ids: dict[str, str] = {}  # span -> the conversation ID on it
    has_facts: bool = False
    held: list[Observation] = []  # waiting for their conversation to be known
    home: str = ""  # the conversation that its observations went to...
    homes: dict[str, str] = {}  # ...but for these spans, where siblings split the trace
    due: float = NEVER
    unsaved: list[str] = []  # of a large trace, the spans that have come since it was put
    links_apart: bool = False  # the store has `links` and `ids` in rows of their own
    removed: list[str] = []  # the conversations that shared it and are no longer kept

    @property
    def is_whole(self) -> bool:
        """Whether the parent of each of its spans has arrived."""
        return all(not parent or parent in self.links for parent, _ in self.links.values())


class ProvisionalVerdict(Struct, array_like=True, gc=False):
    """A verdict as if the conversation ended now."""

    verdict: Verdict
    at: float  # when it may be declared, if before the end
    trace_id: str  # of the step that it rests on
    span_id: str
    awaits_judge: bool = False
    offending: tuple[Offence, ...] = ()


class Counted(Struct, array_like=True, gc=False):
    """What has been declared of one rule: a verdict or, with `BLOCKED` for one, the calls that it denied."""

    session: str
    rule: str
    type: str
    matched_by: str
    verdict: str
    offences: int
    offending: tuple[Offence, ...] = ()
    applied: bool = True


class Episode(Struct, array_like=True, gc=False):
    """One conversation: all that carries an ID, up to an hour's silence."""

    key: int
    id: str
    number: int  # in order of arrival, so never shown
    start: int
    end: int
    traces: dict[str, float] = {}  # -> when its last new record arrived
    arrived: float = 0.0
    due: float = NEVER
    closed: bool = False
    ever_closed: bool = False
    cut_short: bool = False  # closed early, to keep within the limit of open conversations
    steps: int = 0
    opening: str = ""
    gaps: list[str] = []
    matches: list[Match] = []
    provisional: list[ProvisionalVerdict] = []  # while it is open, only from the last time that a rule failed early
    counted: list[Counted] = []
    set_aside: list[Identity] = []
    judged_with: str = ""  # the rulebook's fingerprint; empty while there are records that it has not seen
    judge_after: float = 0.0
    first_trace: str = ""  # of its first step, when it was last judged
    resumed: bool | None = None
    denials: list[GuardName] = []  # the guards of each blocked call...
    denials_at: float = 0.0  # ...and when they may be counted
    review_by: float = NEVER  # for records that can wait
    has_transcript: bool = False  # its last review ran every rule, and stored the steps
    is_full: bool = False  # later records of its ID go to another episode...
    earlier_words: list[str] | None = None  # ...which has the user's first messages here
    release: tuple[str, ...] = ()
    digests: list[str] = []  # for each match, of its session as it was when the verdicts were given

    @property
    def blocked(self) -> Counter[GuardName]:
        """The denials that have been counted."""
        return Counter({(each.session, each.rule): each.offences for each in self.counted if each.verdict == BLOCKED})

    @property
    def has_failed(self) -> bool:
        return any(each.verdict == "fail" for each in self.counted)

    @property
    def is_identified(self) -> bool:
        return self.id not in self.traces

    @property
    def is_resumed(self) -> bool:
        """Whether its ID had an earlier episode, even one that is no longer kept."""
        return self.number > 1 if self.resumed is None else self.resumed

    @property
    def address(self) -> str:
        return address(self.id, self.first_trace or next(iter(self.traces), ""))

    @property
    def name(self) -> str:
        """For people: most IDs have one episode, which needs no more than the ID."""
        return self.address if self.is_resumed else self.id

    def summarize(self, conversation: Conversation, matches: list[Match]) -> None:
        """Keeps what lists show of it."""
        steps = conversation.steps
        words = next((each.content for each in steps if each.actor == "user" and isinstance(each.content, str)), "")
        self.opening, self.steps, self.matches = words[:_OPENING_LENGTH], len(steps), matches
        self.first_trace = steps[0].trace_id if steps else ""
        self.gaps, self.release = sorted({gap.kind for gap in conversation.gaps}), conversation.release

    def reaches(self, start: int, end: int) -> bool:
        """Whether a record with its ID, from between these times, would belong to it."""
        return start < self.end + EPISODE_SILENCE and self.start < end + EPISODE_SILENCE

    @property
    def is_open(self) -> bool:
        return self.steps > 0 and not self.closed

    @property
    def awaits_judge(self) -> bool:
        return self.closed and any(each.awaits_judge for each in self.provisional)
