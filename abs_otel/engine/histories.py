"""Each message of an episode once, though every model call repeats those before it."""

from collections.abc import Callable
from itertools import chain

from msgspec.structs import replace

from abs_otel.dialects.common.observations import ModelCall, Part, Repeat

_Setup = tuple[tuple[str, ...], tuple[str, ...]]  # system prompts and tools


class Histories:
    """`pack` and `unpack` number the parts alike, so calls must be unpacked in the order in which they were packed."""

    def __init__(self) -> None:
        self.size = 0  # characters
        self.references = 0
        self.tools: set[str | None] = set()  # that calls and results name
        self._parts: list[Part] = []
        self._numbers: dict[Part, int] = {}
        self._setups: list[_Setup] = []
        self._setup_numbers: dict[_Setup, int] = {}
        # The last history: as it came, as it is kept, and its ranges.
        self._last: tuple[tuple[Part, ...], tuple[Part, ...], list[int]] = ((), (), [])

    def pack(self, call: ModelCall, fit: Callable[[Part], Part]) -> tuple[ModelCall, ModelCall, Repeat]:
        """The call with shared parts, and what has to be stored of it. Each new part goes through `fit`."""
        first_new = len(self._parts)
        history, ranges = self._share(call.input, fit) if call.input else (call.input, [])
        new = history and tuple(self._parts[first_new:])
        output = call.output and tuple([self._add(fit(part)) for part in call.output])
        number = self._setup_numbers.get((call.system, call.tools))
        system, tools = self._add_setup(call) if number is None else self._setups[number]
        whole = replace(call, input=history, output=output, system=system, tools=tools)
        if number is None:
            return whole, replace(whole, input=new), Repeat(tuple(ranges))
        return whole, replace(whole, input=new, system=(), tools=()), Repeat(tuple(ranges), number)

    def unpack(self, call: ModelCall, repeat: Repeat) -> None:
        """Makes a stored call whole, in place."""
        for part in call.input or ():
            self._add(part)
        if ranges := repeat.ranges:
            pieces = (self._parts[start:end] for start, end in zip(ranges[::2], ranges[1::2], strict=True))
            call.input = tuple(chain.from_iterable(pieces))
            self.references += len(call.input)
        for part in call.output or ():
            self._add(part)
        call.system, call.tools = self._add_setup(call) if repeat.setup is None else self._setups[repeat.setup]

    def has_setup(self, call: ModelCall) -> bool:
        return (call.system, call.tools) in self._setup_numbers

    def _share(self, history: tuple[Part, ...], fit: Callable[[Part], Part]) -> tuple[tuple[Part, ...], list[int]]:
        last, shared, ranges = self._last
        if history[: len(last)] != last:
            last, shared, ranges = (), (), []
        parts, more = self._parts, []
        for part in history[len(last) :]:
            following = ranges[-1] if ranges else len(parts)
            number = following if following < len(parts) and parts[following] == part else self._numbers.get(part)
            if number is None and (number := self._numbers.get(part := fit(part))) is None:
                number = len(parts)
                self._add(part)
            if ranges and ranges[-1] == number:
                ranges[-1] += 1
            else:
                ranges += number, number + 1
            more.append(parts[number])
        self._last = history, (shared := shared + tuple(more)), ranges
        self.references += len(shared)
        return shared, ranges

    def _add(self, part: Part) -> Part:
        self._numbers[part] = len(self._parts)
        self._parts.append(part)
        self.size += len(part.text)
        if part.name:
            self.tools.add(part.name)
        return part

    def _add_setup(self, call: ModelCall) -> _Setup:
        self._setup_numbers[setup := (call.system, call.tools)] = len(self._setups)
        self._setups.append(setup)
        self.size += sum(map(len, call.system))
        return setup
