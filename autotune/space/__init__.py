"""The legal configs of a problem, under the user's settings."""
