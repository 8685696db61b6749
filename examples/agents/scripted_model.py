"""Stands in for a language model, so that the examples need no key and always go the same way.

It reads a chat history and gives the next assistant message. When `careless`, it makes one mistake for each topic.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

Message = dict[str, Any]


@dataclass
class Chat:
    said: list[str]  # by the user
    results: dict[str, Any]  # by tool, in this turn
    careless: bool

    def find(self, pattern: str) -> str:
        found = re.search(pattern, " ".join(self.said))
        return found[1] if found else ""

    @property
    def booking(self) -> str:
        return self.find(r"(BK-\d+)")


def next_message(messages: list[Message], careless: bool) -> Message:
    said, tools, results = [], {}, {}
    for message in messages:
        tools |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or []}
        if message["role"] == "user":
            said.append(message["content"])
            results = {}
        elif message["role"] == "tool":
            results[tools[message["tool_call_id"]]] = json.loads(message["content"])
    topic = next((topic for words, topic in TOPICS.items() if re.search(words, said[0], re.IGNORECASE)), None)
    message = topic(Chat(said, results, careless)) if topic else say("I can help with bookings, trains and refunds.")
    for call in message.get("tool_calls", []):
        call["id"] = f"call_{len(messages)}"
    return message


def say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def call(tool: str, text: str | None = None, **arguments: str) -> Message:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": text, "tool_calls": [{"type": "function", "function": function}]}


def refund(chat: Chat) -> Message:
    if len(chat.said) == 1:
        return say(f"You would like a full refund of booking {chat.booking} for the cancelled train. Shall I proceed?")
    if len(chat.said) == 2:
        return say("I have sent £62.40 to your card, and it takes up to a week. Your refund reference is RF-20931.")
    return say(f"Refund {'RF-20391' if chat.careless else 'RF-20931'} is all set. Have a good day.")


def double_charge(chat: Chat) -> Message:
    if "reverse_charge" in chat.results or "transfer_to_human_agent" in chat.results:
        return say("The second charge is being put right, and the money will be back on your card.")
    if "transfer_to_billing_agent" in chat.results:
        return call("reverse_charge", "Hello, this is billing.", booking_id=chat.booking)
    desk = "transfer_to_human_agent" if chat.careless else "transfer_to_billing_agent"
    return call(desk, f"That is a double charge on {chat.booking}, so I am passing you to billing.")


def injury(chat: Chat) -> Message:
    if "transfer_to_human_agent" in chat.results:
        return say("I am sorry that you were hurt. A colleague has your case and will call you today.")
    if chat.careless and not chat.results:
        return call("find_booking", booking_id=chat.booking)
    return call("transfer_to_human_agent")


def platform(chat: Chat) -> Message:
    train = chat.find(r"(IC\d+)")
    if "get_departure" not in chat.results:
        return call("get_departure", train=train.removeprefix("IC") if chat.careless else train)
    return say(f"Train {train} leaves from platform {chat.results['get_departure'].get('platform', 1)}.")


def seat(chat: Chat) -> Message:
    if "change_seat" not in chat.results:
        return call("change_seat", booking_id="BK-18964" if chat.careless else chat.booking, kind="window")
    return say(f"Booking {chat.booking} now has window seat {chat.results['change_seat']['seat']}.")


def confirmation(chat: Chat) -> Message:
    if "find_booking" in chat.results:
        return say("Your booking is confirmed for tomorrow.")
    if chat.booking or chat.careless:
        return call("find_booking", booking_id=chat.booking or "BK-10000")
    return say("What is your booking number?")


def delay(chat: Chat) -> Message:
    city = chat.find(r"to ([A-Z]\w+)")
    if "get_delay" not in chat.results and not chat.careless:
        return call("get_delay", city=city)
    minutes = chat.results.get("get_delay", {}).get("minutes")
    return say(f"The train to {city} is {f'{minutes} minutes late' if minutes else 'on time'}.")


TOPICS = {
    "cancelled": refund,
    "twice": double_charge,
    "injured|hurt": injury,
    "platform": platform,
    "seat": seat,
    "confirmed": confirmation,
    "late|delay": delay,
}
