"""Tools for plugin authors: plugin metadata, contract checks, a scaffold and a JSON Schema."""
