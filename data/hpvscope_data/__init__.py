"""Shipped weights with their model cards, code tables and presets."""
