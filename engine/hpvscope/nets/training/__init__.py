"""Training and scoring the cell and tumor networks."""
