"""Replay recorded runs: was each tool on offer when the agent first called it?"""
