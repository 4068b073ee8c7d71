"""Typed Python that the recipe's Snakemake rules and stage scripts share."""
