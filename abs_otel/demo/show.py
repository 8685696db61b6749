"""Runs the demo's monitor and customers, and prints verdicts as they are declared."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, suppress

from rich.console import Console
from rich.text import Text

from abs_otel.demo.agent import Agent
from abs_otel.demo.customers import ROUND, play_round
from abs_otel.engine import Updates
from abs_otel.errors import InputError
from abs_otel.model import Conversation
from abs_otel.reports.plain_text import plain
from abs_otel.reports.transcript import COLOURS, failure, numbered_line
from abs_otel.server.monitor import Options, running
from abs_otel.server.process import stop_signal
from abs_otel.units import counted

_BETWEEN_CONVERSATIONS, _BETWEEN_ROUNDS = 0.3, 15.0
_PATIENCE = 60.0


class _Commentary:
    """Hears the engine's updates, on the engine's thread."""

    def __init__(self, console: Console) -> None:
        self.closed: set[str] = set()
        self.failures = self.blocked = 0
        self._console = console
        self._open: dict[str, Conversation] = {}

    def hear(self, updates: Updates) -> None:
        self._open.update((episode.address, conversation) for episode, conversation in updates.judged)
        for change in updates.changes:
            verdict, conversation = change.verdict, self._open.get(change.address)
            if verdict.verdict == "fail" and not change.repeat:
                self.failures += 1
                lines = failure(change.conversation, conversation.steps if conversation else [], verdict)
                self._console.print(Text("\n").join([*lines, Text()]))
        for episode in updates.closed:
            if episode.denials and (conversation := self._open.get(episode.address)):
                self.blocked += len(episode.denials)
                self._console.print(Text("\n").join([Text(), *_blocked(episode.name, conversation), Text()]))
            line = Text(f"closed  {plain(episode.name, 40):<28}")
            verdicts = [each.verdict for each in episode.provisional]
            verdicts = [verdict for verdict in verdicts if verdict.applied or verdict.verdict != "pass"]
            for verdict in verdicts:
                line.append(f"  {verdict.type}: ")
                line.append(verdict.verdict + f" ({verdict.code})" * bool(verdict.code), COLOURS[verdict.verdict])
            self._console.print(line if verdicts else line.append("  no rule applies", "dim"))
            self._open.pop(episode.address, None)
            self.closed.add(episode.name)


def _blocked(name: str, conversation: Conversation) -> Iterator[Text]:
    guards = ", ".join(f"{session}: {rule}" for step in conversation.steps for session, rule in step.blocked_by)
    yield Text.assemble(("BLOCKED  ", "bold magenta"), (plain(f"{name}  {guards}", 160), "bold"))
    yield Text("  The gate stopped a call before it ran and said why. The agent put it right, so nobody is paged.")
    yield from (numbered_line(n, step, bool(step.blocked_by)) for n, step in enumerate(conversation.steps))


async def show(options: Options, once: bool) -> None:
    console, stop = Console(soft_wrap=True, highlight=False, markup=False), stop_signal()
    commentary = _Commentary(console)
    async with running(options, commentary.hear) as monitor:
        look = f"Pages: http://{monitor.web}/   Metrics: http://{monitor.web}/metrics"
        console.print(f"A scripted agent is sending spans to a monitor on {monitor.http}. It gets some things wrong.")
        console.print(f"Sessions and policy: {options.sessions}\n{look}\n")
        agent = Agent(f"http://{monitor.http}", token=options.access.send_token)
        try:
            while played := await _play(agent, stop):
                deadline = asyncio.get_running_loop().time() + options.timing.idle_timeout + _PATIENCE
                while once and not commentary.closed.issuperset(played) and not await _stops_within(stop, 0.1):
                    if asyncio.get_running_loop().time() > deadline:
                        raise InputError(
                            "the agent's spans did not arrive; unset OTEL_* and proxy variables, and retry"
                        )
                if once or await _stops_within(stop, _BETWEEN_ROUNDS):
                    break
                commentary.closed.clear()
                console.print(f"\n{look}   Ctrl-C stops. Another round:\n")
        finally:
            await asyncio.to_thread(agent.close)
    if once and not stop.is_set():
        blocked = counted(commentary.blocked, "call")
        console.print(
            f"\n{len(ROUND)} conversations judged, with {commentary.failures} failures caught and {blocked} blocked."
        )


async def send_only(endpoint: str, once: bool, token: str | None) -> None:
    """Only the agent, for a monitor or a Collector that is running elsewhere."""
    stop = stop_signal()
    with closing(Agent(endpoint, token=token)) as agent:
        while played := await _play(agent, stop):
            print(f"Played {len(played)} conversations.", flush=True)
            if once or await _stops_within(stop, _BETWEEN_ROUNDS):
                break


async def _play(agent: Agent, stop: asyncio.Event) -> list[str]:
    """The IDs of one round, or none if it was stopped."""
    played = []
    for conversation in play_round(agent):
        played.append(conversation)
        if await _stops_within(stop, _BETWEEN_CONVERSATIONS):
            return []
    return played


async def _stops_within(stop: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), seconds)
    return stop.is_set()
