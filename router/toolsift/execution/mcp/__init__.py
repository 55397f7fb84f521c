"""Live MCP servers, and the config files of their hosts."""
