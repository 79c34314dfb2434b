"""The MCP server: recording and asking, for an agent that has tools and no code."""
