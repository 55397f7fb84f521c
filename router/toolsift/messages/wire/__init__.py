"""Requests, replies and streams as each API writes them, for code between a client and a model."""
