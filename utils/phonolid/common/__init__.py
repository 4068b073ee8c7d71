"""Errors, files, tables, parallel execution, language codes and the model archive."""
