"""File formats. Each reader gives a `Grid` of text cells and leaves their meaning to others."""
