"""Writes the store of the current format that every later version has to open. Run it once for each new format.

python -m tests.store.make_fixture
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

from abs_otel.store import database
from tests.faults.bench import bench
from tests.support.spans import chat, says, turn, user

STORES = Path(__file__).parent.parent / "data" / "stores"
# Or the fixture would expire.
CONFIG = "retention: {age: 36500d}"


def main():
    with TemporaryDirectory() as scratch:
        with bench(Path(scratch), CONFIG) as monitor:
            monitor.send(turn("passed") + turn("failed", "delete_account") + turn("unmatched", words="Hello"))
            monitor.skip()
            monitor.send([chat("t", "hello", [user("Refund order #4417"), says("Let me see.")], conversation="open")])
            monitor.send(turn("waits for its root", "delete_account")[:2])
        STORES.mkdir(exist_ok=True)
        with (STORES / f"format-{database.FORMAT}.sqlite.gz").open("xb") as file:
            file.write(gzip.compress((monitor.data_dir / database.FILE).read_bytes()))


if __name__ == "__main__":
    main()
