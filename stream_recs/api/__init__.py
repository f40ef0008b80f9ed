"""What users send and get: events, items, queries, replies, errors and settings. Each field is declared once, here."""
