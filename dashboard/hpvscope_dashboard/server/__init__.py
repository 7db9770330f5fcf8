"""The web server: who may connect, and how it starts."""
