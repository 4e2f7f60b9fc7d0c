"""One search: its trials, default, recommendation and result. Start reading at search.py."""
