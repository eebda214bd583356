"""Tables: their formats and dialects, the roles of their columns, and writing results."""
