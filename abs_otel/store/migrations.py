"""The store's formats. Each step makes one from the one before, and a new store takes them all."""

import sqlite3

# `requests` holds what was acknowledged. All else is derived from it, and committed with it.
_FORMAT_1 = """
CREATE TABLE requests (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, received REAL NOT NULL, earliest INTEGER NOT NULL, latest INTEGER NOT NULL,
    signal TEXT NOT NULL, encoding TEXT NOT NULL, body BLOB NOT NULL
);
CREATE TABLE traces (id TEXT NOT NULL UNIQUE, updated REAL NOT NULL, due REAL, state BLOB NOT NULL);
CREATE INDEX traces_due ON traces (due) WHERE due IS NOT NULL;
CREATE TABLE episodes (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, updated REAL NOT NULL, due REAL, start INTEGER NOT NULL,
    "end" INTEGER NOT NULL, steps INTEGER NOT NULL, sessions TEXT NOT NULL, awaits_judge INTEGER NOT NULL,
    state BLOB NOT NULL
);
CREATE INDEX episodes_id ON episodes (id);
CREATE INDEX episodes_updated ON episodes (updated);
CREATE INDEX episodes_sessions ON episodes (sessions, updated);
CREATE INDEX episodes_due ON episodes (due) WHERE due IS NOT NULL;
CREATE INDEX episodes_awaiting ON episodes (updated) WHERE awaits_judge;
CREATE TABLE observations (episode INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX observations_episode ON observations (episode);
CREATE TABLE transcripts (episode INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE outcomes (
    episode INTEGER NOT NULL, rule INTEGER NOT NULL, verdict TEXT NOT NULL, offences INTEGER NOT NULL,
    time REAL NOT NULL, PRIMARY KEY (episode, rule)
) WITHOUT ROWID;
CREATE INDEX outcomes_rule ON outcomes (rule, verdict, time);
CREATE TABLE answers (
    episode INTEGER NOT NULL, question BLOB NOT NULL, answer BLOB NOT NULL, PRIMARY KEY (episode, question)
) WITHOUT ROWID;
CREATE TABLE tallies (
    key TEXT PRIMARY KEY, count INTEGER NOT NULL, time REAL NOT NULL, trace_id TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID
"""

# Observations of format 1 are valid in format 2, in which a model call may also refer to earlier ones.
# Its requests get their `contents` when they are swept, and its episodes their `words` and `trends` in `catching_up`.
_FORMAT_2 = """
ALTER TABLE traces ADD COLUMN requests TEXT NOT NULL DEFAULT '';
ALTER TABLE episodes ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE episodes ADD COLUMN is_full INTEGER NOT NULL DEFAULT 0;
UPDATE episodes SET failed = 1 WHERE key IN (SELECT episode FROM outcomes WHERE verdict = 'fail');
CREATE INDEX episodes_passed ON episodes (updated) WHERE due IS NULL AND NOT failed;
CREATE TABLE links (trace TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX links_trace ON links (trace);
CREATE TABLE contents (request INTEGER PRIMARY KEY, traces BLOB NOT NULL);
CREATE TABLE stale (request INTEGER PRIMARY KEY, since REAL NOT NULL);
CREATE TABLE forgotten (name TEXT NOT NULL UNIQUE, time REAL NOT NULL, latest INTEGER NOT NULL);
CREATE TABLE results (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, address TEXT NOT NULL, change BLOB NOT NULL
);
ALTER TABLE episodes ADD COLUMN release TEXT NOT NULL DEFAULT '[]';
DROP INDEX episodes_sessions;
CREATE INDEX episodes_sessions ON episodes (sessions);
DROP INDEX outcomes_rule;
CREATE INDEX outcomes_rule ON outcomes (rule, verdict);
CREATE INDEX outcomes_failed ON outcomes (rule, time) WHERE verdict = 'fail';
CREATE TABLE blocks (block INTEGER PRIMARY KEY, earliest REAL NOT NULL, latest REAL NOT NULL);
INSERT INTO blocks SELECT key >> 10, min(start / 1e9), max(max("end" / 1e9, updated)) FROM episodes GROUP BY 1;
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', detail = none, columnsize = 0, tokenize = 'ascii');
INSERT INTO words (words, rank) VALUES ('automerge', 8);
CREATE TABLE indexed (episode INTEGER PRIMARY KEY, text BLOB);
CREATE TABLE trends (
    period INTEGER NOT NULL, rule INTEGER NOT NULL, release TEXT NOT NULL, passes INTEGER NOT NULL,
    failures INTEGER NOT NULL, written REAL NOT NULL, PRIMARY KEY (period, rule, release)
) WITHOUT ROWID;
CREATE TABLE tallied (episode INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE marks (
    episode INTEGER, rule INTEGER NOT NULL, mark TEXT NOT NULL, offences INTEGER NOT NULL, time REAL NOT NULL,
    body BLOB NOT NULL, UNIQUE (episode, rule)
);
CREATE TABLE definitions (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
INSERT INTO facts SELECT 'migrated', updated FROM episodes ORDER BY updated DESC LIMIT 1;
INSERT INTO facts SELECT 'has_remnants', 1 FROM tallies LIMIT 1
"""

STEPS = _FORMAT_1, _FORMAT_2


def migrate(db: sqlite3.Connection) -> None:
    """A step and its format's number are one transaction, so a kill leaves a store of one format or the next."""
    for number, step in enumerate(STEPS, 1):
        with db:
            db.execute("BEGIN IMMEDIATE")
            if db.execute("PRAGMA user_version").fetchone()[0] < number:
                # Not `executescript`, which would commit.
                for statement in step.split(";"):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {number}")
