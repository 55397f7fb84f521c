"""One reader for each form of message. `_dispatch.py` says which one takes a message."""
