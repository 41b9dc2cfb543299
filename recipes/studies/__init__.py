"""A study: models, training sets, test sets and seeds, from one file to a paper's tables."""
