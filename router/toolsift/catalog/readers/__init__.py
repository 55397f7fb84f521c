"""Files, documents and Python objects to tools."""
