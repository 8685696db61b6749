"""Start-up, the web view, search and `forget` with a million real dialogues stored, a tenth of them open.

python -m benchmarks.pages SHARED [--conversations N]

A thousand are sent to a monitor. The rest are copies of their rows without the raw requests, each with an ID and a
word of its own.
"""

import argparse
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from abs_otel.store import facts, packing, words
from abs_otel.store.database import FILE
from abs_otel.telemetry import otlp
from benchmarks.dialogues import Traffic, guarding
from benchmarks.load import megabytes, send
from tests.support.spans import turn

REAL = 1000
BAN = "session=Orders&rule=never calls cancel_pending_order"
PAGES = [
    "/",
    "/metrics",
    "/conversations",
    "/conversations?verdict=fail",
    "/conversations?verdict=pass",
    "/conversations?verdict=pending",
    "/conversations?session=Orders&verdict=pass&until=1d",
    "/conversations?since=49h&until=48h",
    f"/conversations?{BAN}&verdict=fail",
    f"/guard?{BAN}",
    "/conversations/real-102",
    "/conversations?q=booking1500",
    "/conversations?q=order",
    "/conversations?q=order+the+you+booking1500",
    "/conversations?q=gift+card+keyboard",
    "/conversations?q=order&verdict=fail",
]
COPIES = (
    """INSERT INTO episodes SELECT key + :shift, id || :suffix, updated - :age, due, start - :age * 1000000000,
    "end" - :age * 1000000000, steps, sessions, awaits_judge, renamed(state, key + :shift, id || :suffix), failed,
    is_full, release FROM episodes WHERE key <= :real""",
    """INSERT INTO outcomes SELECT episode + :shift, rule, verdict, offences, time - :age FROM outcomes
    WHERE episode <= :real""",
    "INSERT INTO transcripts SELECT episode + :shift, body FROM transcripts WHERE episode <= :real",
    "INSERT INTO indexed SELECT key + :shift, NULL FROM episodes WHERE key <= :real",
    "INSERT INTO words (rowid, text) SELECT key + :shift, text || ' booking' || (key + :shift) FROM texts ORDER BY key",
    "INSERT OR IGNORE INTO trends SELECT period - :age / 300 * 300, rule, release, passes, failures, written FROM own",
)


def multiply(data_dir, times):
    def renamed(state, key, id):
        episode = packing.decode_episode(state)
        episode.key, episode.id = key, id
        return packing.encode(episode)

    def distinct_words(body):
        return " ".join(set(words.words_in(words.text_of_steps(packing.unpack_transcript(body).steps))))

    with closing(sqlite3.connect(data_dir / FILE)) as db:
        db.create_function("renamed", 3, renamed)
        db.create_function("distinct_words", 1, distinct_words)
        db.executescript("""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
            CREATE TEMP TABLE texts AS SELECT episode AS key, distinct_words(body) AS text FROM transcripts;
            CREATE TEMP TABLE own AS SELECT * FROM trends;
            UPDATE episodes SET start = updated * 1000000000, "end" = updated * 1000000000""")
        for copy in range(1, times):
            age = (times - copy) * 5 * 86400 // times
            for statement in COPIES:
                db.execute(statement, {"shift": copy * REAL, "suffix": f"-{copy}", "age": age, "real": REAL})
            db.commit()
        db.execute("UPDATE episodes SET due = 1e9 WHERE key > ?", (times * REAL * 0.9,))
        db.execute(
            "INSERT OR REPLACE INTO blocks SELECT key >> 10, min(updated), max(updated) FROM episodes GROUP BY 1"
        )
        facts.put(db, facts.CAUGHT_UP, time.time())
        db.commit()
        return db.execute("SELECT count(*), count(due) FROM episodes").fetchone()


def restarted(monitor):
    began = time.perf_counter()
    monitor.start()
    monitor.get("/readyz").raise_for_status()
    return time.perf_counter() - began


def milliseconds(monitor, page):
    return statistics.median(monitor.get(page).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--conversations", type=int, default=1_000_000)
    args = parser.parse_args()
    with guarding() as monitor:
        send(monitor, [("traces", body) for body in Traffic(args.shared, "genai", REAL).bodies])
        monitor.wait_until_closed(REAL)
        monitor.stop()
        small = restarted(monitor)
        few = [milliseconds(monitor, page) for page in PAGES]
        monitor.stop()
        stored, still_open = multiply(monitor.data_dir, args.conversations // REAL)
        large = restarted(monitor)
        print(f"{stored:,} conversations, {still_open:,} open, {monitor.total('abs_store_size_bytes') / 1e9:.1f} GB")
        print(
            f"Ready in {large:.1f} s, {large / small:.2f} times as long as with {REAL:,}; {megabytes(monitor):.0f} MB"
        )
        assert monitor.get("/api/conversations?q=order+booking1500").json()["total"] == 1
        for page, before in zip(PAGES, few, strict=True):
            after = milliseconds(monitor, page)
            print(f"{after:6.0f} ms {after / before:5.1f} times  {page}", flush=True)
        forgetting(monitor)


def forgetting(monitor):
    """How long a sender waits while a conversation is erased."""
    began, waits = time.monotonic(), []
    command = [sys.executable, "-m", "abs_otel", "forget", "real-102", "--data-dir", monitor.data_dir]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            sent = time.monotonic()
            monitor.send(otlp.encode(turn(f"meanwhile {len(waits)}")))
            waits.append(time.monotonic() - sent)
            time.sleep(0.05)
    assert (process.returncode, monitor.conversation("real-102")) == (0, None)
    print(f"forget took {time.monotonic() - began:.0f} s, and held up a sender for at most {max(waits):.2f} s")


if __name__ == "__main__":
    main()
