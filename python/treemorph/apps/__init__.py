"""Whole applications built on the trees: retinal vessels and astronomical sources."""
