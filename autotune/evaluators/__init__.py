"""What gives a config its time: the model, a function, a command or a profiler."""
