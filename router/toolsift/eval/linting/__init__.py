"""Advice on a catalog that needs no labelled cases."""
