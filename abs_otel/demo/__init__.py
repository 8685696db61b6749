"""A scripted support agent and its customers, with the sessions that guard it. It needs no key or network."""

from pathlib import Path

PROJECT = Path(__file__).parent / "project"
