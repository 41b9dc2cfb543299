"""The upload page and `predict`'s report, from one set of templates."""
