"""Catalogues in files."""
