"""The built-in plugins, registered through the same entry point as anyone's."""
