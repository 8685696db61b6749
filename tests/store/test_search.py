import time
from contextlib import closing
from random import Random

import pytest

from abs_otel.store import catching_up, search_index
from abs_otel.store.reader import Reader
from abs_otel.web.conversation_list import page_of
from tests.faults.bench import bench, on_disk
from tests.store.make_fixture import CONFIG
from tests.store.test_formats import unpack
from tests.store.test_retention import expire
from tests.support.spans import calls, chat, invoke, result, says, turn, user


def found(monitor, words, **filters):
    with closing(Reader(monitor.data_dir)) as reader:
        page = page_of(reader, monitor.service.status, {"q": words, **filters}, time.time())
    assert (page.total, page.searched_all) == (len(page.rows), True)
    return sorted(row.episode.id for row in page.rows)


def index_the_open(monitor, monkeypatch):
    monkeypatch.setattr(catching_up, "_LATEST", 0)
    with monitor.paused():
        while catching_up.catch_up(monitor.store, time.time() + 60):
            pass


def indexed_words(monitor):
    with closing(Reader(monitor.data_dir)) as reader:
        reader.db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, words, row)")
        return {term for (term,) in reader.db.execute("SELECT term FROM terms")}


@pytest.mark.parametrize("state", ["open", "open and indexed", "closed"])
def test_words_arguments_and_results_are_found_however_they_are_typed(tmp_path, monkeypatch, state):
    history = [
        user("Refund for Zoë O’Neill, card 4111 1111 1111 1111, 我要退款"),
        calls("find", booking="HAT-039"),
        result("find", {"email": "zoe@example.com", "note": "first\nsecond", "city": "Köln", "seats": 7312}),
        says("Found it."),
    ]
    with bench(tmp_path) as monitor:
        monitor.send([*(chat("t", str(n), history[: 2 * n], at=n, conversation="c") for n in (1, 2)), *turn("other")])
        if state == "closed":
            monitor.skip()
        elif state != "open":
            index_the_open(monitor, monkeypatch)
        assert ("koln" in indexed_words(monitor)) == (state != "open")
        for words in (
            "zoe o'neill",
            "ZOË",
            "hat-039",
            "zoe@example.com",
            "second",
            "KÖLN koln",
            "7312",
            "退款",
            '"find"',
        ):
            assert found(monitor, words) == ["c"], words
        assert found(monitor, "refund") == ["c", "other"]
        for words in ("4111 1111 1111 1111", "zoe 4417", "zo", 'NEAR("x" OR refund)'):
            assert found(monitor, words) == [], words
        assert found(monitor, "refund", verdict="unmatched") == []


def test_the_index_follows_conversations_that_go_on_and_holds_nothing_once_they_expire(tmp_path, monkeypatch):
    with bench(tmp_path) as monitor:
        for at, (word, then) in enumerate(
            [("alpha", "index"), ("beta", "close"), ("gamma", "index"), ("delta", "close")]
        ):
            monitor.send(turn("c", words=f"Refund {word}", at=10 * at))
            assert found(monitor, f"alpha {word}") == ["c"]
            monitor.skip() if then == "close" else index_the_open(monitor, monkeypatch)
            assert (found(monitor, f"alpha {word}"), word in indexed_words(monitor)) == (["c"], True)
        monitor.skip()
        expire(monitor, 1, age="1s")
        assert indexed_words(monitor) == set()


def test_forget_leaves_no_word_in_an_index_of_many_segments(tmp_path, monkeypatch):
    monkeypatch.setattr(search_index, "_MERGE_PAGES", 4)
    chance = Random(1)
    with bench(tmp_path) as monitor:
        for batch in range(5):
            filler = (" ".join(chance.randbytes(6).hex() for _ in range(200)) for _ in range(8))
            monitor.send([each for n, words in enumerate(filler) for each in turn(f"{batch}/{n}", words=words)])
            monitor.send(turn("private", words="Refund zzquillfeather") if batch == 1 else turn(f"{batch}"))
            monitor.skip()
        assert found(monitor, "zzquillfeather") == ["private"]
        assert invoke("forget", "private", "--data-dir", monitor.data_dir).exit_code == 0
        assert (found(monitor, "zzquillfeather"), len(found(monitor, "4417"))) == ([], 44)
    assert b"quillfeather" not in on_disk(monitor.data_dir)


def test_a_migrated_store_is_indexed_and_tallied(tmp_path, monkeypatch):
    unpack(tmp_path, 1)
    with bench(tmp_path, CONFIG) as monitor:
        index_the_open(monitor, monkeypatch)
        assert ("hello" in indexed_words(monitor), found(monitor, "hello")) == (True, ["unmatched"])
        assert found(monitor, "let me see") == ["open"]
        with monitor.paused():
            assert monitor.store.db.execute("SELECT sum(passes), sum(failures) FROM trends").fetchone() == (4, 2)
