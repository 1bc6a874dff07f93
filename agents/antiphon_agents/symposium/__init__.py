"""A panel whose members answer alone, review one another and revise."""
