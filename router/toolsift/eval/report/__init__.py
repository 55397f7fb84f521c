"""A result as tables, a page or a spreadsheet."""
