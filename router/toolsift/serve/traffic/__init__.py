"""What becomes of the server's decisions: metrics, counts, and the recorded log."""
