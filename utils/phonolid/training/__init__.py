"""Enrolment of languages from audio or text, and its cross-validation."""
