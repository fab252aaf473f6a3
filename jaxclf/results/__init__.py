"""What results have in common: text, tables, histories, intervals and provenance."""
