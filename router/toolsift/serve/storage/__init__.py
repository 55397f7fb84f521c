"""The server's catalogs, their files and their database."""
