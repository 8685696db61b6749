"""Start-up and the web view with a million conversations stored, a tenth of them open.

python -m benchmarks.pages [CONVERSATIONS]

A thousand are sent to a monitor. The rest are copies of their rows under other IDs, without the raw requests.
"""

import sqlite3
import statistics
import sys
import time
from contextlib import closing

from abs_otel.store import packing
from abs_otel.store.database import FILE
from benchmarks.load import MAIN, megabytes, monitor_with, send
from tests.support.traffic import copies

REAL = 1000
PAGES = [
    "/",
    "/metrics",
    "/conversations",
    "/conversations?verdict=fail",
    "/conversations?verdict=pending",
    "/conversations?verdict=unmatched",
    "/conversations?session=Order status&verdict=pass&until=1d",
    "/conversations?session=Damaged item refund&rule=never hands_off Human Agent&verdict=fail",
    "/conversations/conv-102-00000000",
]


def multiply(data_dir, times):
    with closing(sqlite3.connect(data_dir / FILE)) as db, db:

        def renamed(state, key, id):
            episode = packing.decode_episode(state)
            episode.key, episode.id = key, id
            return packing.encode(episode)

        db.create_function("renamed", 3, renamed)
        db.execute("PRAGMA cache_size = -1000000")
        for copy in range(1, times):
            values = {"shift": copy * REAL, "suffix": f"-{copy}", "age": copy * 5 * 86400 / times, "real": REAL}
            for statement in (
                """INSERT INTO episodes SELECT key + :shift, id || :suffix, updated - :age, due, start, "end", steps,
                sessions, awaits_judge, renamed(state, key + :shift, id || :suffix) FROM episodes WHERE key <= :real""",
                """INSERT INTO outcomes SELECT episode + :shift, rule, verdict, offences, time - :age FROM outcomes
                WHERE episode <= :real""",
                "INSERT INTO transcripts SELECT episode + :shift, body FROM transcripts WHERE episode <= :real",
                "INSERT INTO observations SELECT episode + :shift, body FROM observations WHERE episode <= :real",
            ):
                db.execute(statement, values)
        return db.execute("SELECT count(*), count(due) FROM episodes").fetchone()


def restarted(monitor):
    began = time.perf_counter()
    monitor.start()
    monitor.get("/readyz").raise_for_status()
    return time.perf_counter() - began


def milliseconds(monitor, page):
    return statistics.median(monitor.get(page).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(5))


def main(count=1_000_000):
    with monitor_with() as monitor:
        send(monitor, list(copies(MAIN, 90)))
        monitor.wait_until_closed(900)
        monitor.stop()
        monitor.command += ["--idle-timeout", "1h"]
        small = restarted(monitor)
        send(monitor, list(copies(MAIN, 10, 90)))
        few = [milliseconds(monitor, page) for page in PAGES]
        monitor.stop()
        stored, still_open = multiply(monitor.data_dir, count // REAL)
        large = restarted(monitor)
        print(f"{stored:,} conversations, {still_open:,} open, {monitor.total('abs_store_size_bytes') / 1e9:.1f} GB")
        print(
            f"Ready in {large:.1f} s, {large / small:.2f} times as long as with {REAL:,}; {megabytes(monitor):.0f} MB"
        )
        for page, before in zip(PAGES, few, strict=True):
            after = milliseconds(monitor, page)
            print(f"{after:6.0f} ms {after / before:5.1f} times  {page}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
