"""Tools to each provider's format, and its calls back to tools."""
