"""SQLite in a data dir: every acknowledged request, and what the engine made of them."""
