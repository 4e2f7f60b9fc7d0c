"""Users' files: CSV, their own modules, journals, and digests of all these."""
