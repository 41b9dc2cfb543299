"""Finding what was copied within one picture. Only `detector` needs torch."""
