"""Redaction and erasure, down to the bytes on disk."""

from random import Random

from abs_otel.engine import counters as counters
from abs_otel.store import eraser
from tests.faults.bench import bench, on_disk, replayed
from tests.support.spans import SESSION, calls, chat, hex_id, invoke, outcomes, says, span, turn, user

REDACT = "redact: {presets: [email, card, phone], patterns: ['CUST-\\d+']}"
BY_MAIL = SESSION.replace('#2046"', 'of bo@example.org"').replace('"2046"', '"bo@example.org"')
SECRETS = ["ada@example.com", "eve@example.com", "4111 1111 1111 1111", "+1 415 555 0132", "CUST-778899"]


def test_redacted_values_never_reach_the_disk_and_verdicts_agree_across_a_restart_and_replay(tmp_path):
    opening = user("Refund the order of ada@example.com. Card {2}, phone {3}, customer {4}".format(*SECRETS))
    with bench(tmp_path, REDACT, session=BY_MAIL) as monitor:
        for name in ("same", "swapped"):
            monitor.send([chat(name, "hello", [opening, says("One moment.")], conversation=name)])
    with bench(tmp_path, REDACT, session=BY_MAIL) as monitor:
        for name, address in (("same", SECRETS[0]), ("swapped", SECRETS[1])):
            history = [opening, says("One moment."), user("Go on"), calls("get_order", order_id=address)]
            monitor.send([chat(f"{name} 2", "look", history, at=10, conversation=name)])
        monitor.skip()
        live = {name: monitor.outcomes(name) for name in ("same", "swapped")}
    assert (set(live["same"].values()), live["swapped"]["same-order"]) == ({"pass"}, "fail")
    assert {name: outcomes(each) for name, each in replayed(tmp_path).items()} == live
    stored = on_disk(tmp_path / "data")
    assert b"Refund the order of" in stored
    assert [secret for secret in SECRETS if secret.encode() in stored] == []


def test_forget_erases_one_conversation_beside_a_running_monitor_and_spares_its_neighbour(tmp_path):
    with bench(tmp_path) as monitor:
        # One request holds both.
        monitor.send(turn("ada-1815", "delete_account", words="Refund order #4417, Lovelace") + turn("neighbour"))
        monitor.skip()
        monitor.send(turn("ada-1815", at=86400, words="Refund order #4417, Byron"))
        marks, counted = [b"ada-1815", b"Lovelace", b"Byron"], monitor.verdicts()
        assert all(mark in on_disk(monitor.data_dir) for mark in marks)

        done = invoke("forget", "ada-1815", "--data-dir", monitor.data_dir)
        assert (done.exit_code, done.output) == (0, "Erased ada-1815.\n")
        assert [mark for mark in marks if mark in on_disk(monitor.data_dir)] == []
        monitor.send(turn("later"))
        assert (monitor.verdicts(), monitor.count(counters.OPEN)) == (counted, 1)
        monitor.skip()
    assert {name: set(outcomes(each).values()) for name, each in replayed(tmp_path).items()} == {
        "neighbour": {"pass"},
        "later": {"pass"},
    }
    again = invoke("forget", "ada-1815", "--data-dir", tmp_path / "data")
    assert (again.exit_code, "holds no conversation" in again.output) == (2, True)


def test_a_forgotten_conversation_does_not_come_back_in_a_later_history(tmp_path):
    earlier = [user("Refund order #4417, Lovelace"), says("Shall I?")]

    def goes_on(trace, at):
        return chat(trace, "1", [*earlier, user("Yes"), says("Done.")], "root", at), span(
            trace, "root", at=at, conversation="ada"
        )

    with bench(tmp_path) as monitor:
        monitor.send([chat("t", "1", earlier, "root", conversation="ada")])
        assert invoke("forget", "ada", "--data-dir", monitor.data_dir).exit_code == 0
        monitor.send([chat("t", "2", earlier, "root", 1), *turn("neighbour")])
        monitor.send(goes_on("at once", 10))
    with bench(tmp_path) as monitor:
        for record in goes_on("whose ID comes last", 9000):
            monitor.send([record])
        monitor.skip()
        assert (monitor.conversation("ada"), monitor.count(counters.FORGOTTEN)) == (None, 5)
    assert (b"Lovelace" in on_disk(tmp_path / "data"), set(replayed(tmp_path))) == (False, {"neighbour"})
    with bench(tmp_path) as monitor:
        monitor.send(turn("ada", "delete_account", at=20_000))
        assert monitor.outcomes("ada")["no-delete"] == "fail"


def test_forget_leaves_nothing_in_pages_that_have_been_split_merged_and_freed(tmp_path, monkeypatch):
    monkeypatch.setattr(eraser, "_PAGES", 150)
    chance, names = Random(1), [f"person-{n:04}-x" for n in range(400)]
    with bench(tmp_path) as monitor:
        for round in range(3):
            for start in range(0, len(names), 20):
                some = chance.sample(names, 20)
                words = (f"Refund order #4417 of {name} {'.' * chance.randrange(150)}" for name in some)
                monitor.send(
                    [r for n, w in zip(some, words, strict=True) for r in turn(n, at=round * 999 + start, words=w)]
                )
            monitor.skip()
        erased = [name for name in names[::4] if monitor.conversation(name)]
        assert invoke("forget", *erased, "--data-dir", monitor.data_dir).exit_code == 0
        stored = on_disk(monitor.data_dir)
        assert ([name for name in erased if name.encode() in stored], names[1].encode() in stored) == ([], True)


def test_forget_takes_the_address_of_one_episode_and_spares_the_others(tmp_path):
    with bench(tmp_path) as monitor:
        monitor.send(turn("a", words="Refund order #4417, Lovelace") + turn("a~2", words="Refund order #4417, Babbage"))
        monitor.send(turn("a", at=86400, trace="next day", words="Refund order #4417, Byron"))
    address = f"a~{hex_id('next day', 32)}"
    assert invoke("forget", address, "--data-dir", tmp_path / "data").output == f"Erased {address}.\n"
    stored = on_disk(tmp_path / "data")
    assert [name in stored for name in (b"Lovelace", b"Babbage", b"Byron")] == [True, True, False]
    assert set(replayed(tmp_path)) == {"a", "a~2"}


def test_forget_does_not_guess_between_an_id_and_an_address(tmp_path):
    with bench(tmp_path) as monitor:
        monitor.send(turn("a", at=86400) + turn("a") + turn("a~2", words="Refund order #4417, Babbage"))
        monitor.send(turn(address := f"a~{hex_id('a@0', 32)}"))
    refused = invoke("forget", address, "--data-dir", tmp_path / "data")
    assert (refused.exit_code, "both a conversation's ID and an episode's address" in refused.output) == (2, True)
    assert invoke("forget", "a~2", "--data-dir", tmp_path / "data").exit_code == 0
    assert (b"Babbage" in on_disk(tmp_path / "data"), len(replayed(tmp_path))) == (False, 3)


def test_forget_takes_an_id_that_was_redacted(tmp_path):
    with bench(tmp_path, REDACT) as monitor:
        monitor.send(turn("ada@example.com", words="Refund order #4417, Lovelace"))
    flags = "--data-dir", tmp_path / "data", "--config-file", tmp_path / "abs.config.yaml"
    assert invoke("forget", "ada@example.com", *flags).exit_code == 0
    assert b"Lovelace" not in on_disk(tmp_path / "data")
