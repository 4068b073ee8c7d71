"""Readers that yield the items of an input lazily. An entry that cannot be read becomes an item with an error."""
