"""JSON Schema: walked, repaired and made strict."""
