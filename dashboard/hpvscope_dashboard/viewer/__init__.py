"""The slide viewer: tiles, layers over them, and still pictures for reports."""
