"""An eval run as tables, a page or a spreadsheet."""
