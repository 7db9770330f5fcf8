"""The hpvscope engine: slides and clinical tables in, markers and statistics out."""
