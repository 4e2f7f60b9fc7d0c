"""The rules that hold for every kernel."""
