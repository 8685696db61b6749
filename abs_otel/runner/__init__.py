"""Scripted runs: play the user against an agent, and judge with the same rules as the monitor."""
