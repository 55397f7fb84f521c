"""Calls to OpenAPI operations."""
