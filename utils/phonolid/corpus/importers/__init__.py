"""One importer for each corpus format. `phonolid.corpus.importing` describes their interface."""
