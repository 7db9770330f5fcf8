"""Guessing study.toml from the tables. What the data cannot tell is asked, never assumed."""
