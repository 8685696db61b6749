"""Kills a monitor at random moments under load, and compares its ending with that of one that was left alone.

python -m benchmarks.crashes [KILLS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults import crashing

if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 50
    for label, whole in (("open across the kills", False), ("closing between them", True)):
        with TemporaryDirectory() as folder:
            ending, acknowledged = crashing.crash(Path(folder, "killed"), kills, whole=whole)
            assert ending.records == crashing.records_in(acknowledged), "the store is not what was acknowledged"
            assert ending == crashing.undisturbed(Path(folder, "alone"), acknowledged, whole=whole)
        conversations, spans = len(ending.verdicts), ending.records.total()
        print(f"{kills} kills, {conversations:,} conversations {label}, {spans:,} spans: no difference", flush=True)
