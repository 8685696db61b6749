"""Conversations over HTTP: the API and the pages."""
