"""Result files to ranks, tables and a site."""
