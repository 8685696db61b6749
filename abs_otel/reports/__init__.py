"""Judgements as text for people and programs."""
