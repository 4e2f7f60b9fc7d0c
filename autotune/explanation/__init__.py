"""Why a config takes the time that it does. `autotune.explain` is in explainer.py."""
