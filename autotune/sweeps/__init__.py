"""From a list of shapes or a model's config.json to a lookup table. Start reading at run.py."""
