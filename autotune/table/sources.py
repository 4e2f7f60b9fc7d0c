"""Where a time comes from, as tables, leaderboards and results state it."""

MODEL, MEASURED = "model", "measured"
