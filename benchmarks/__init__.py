"""Speed and quality figures. Each module has `run()`, which gives rows of work, measured and target."""
