"""One use case a module: what the commands and the public functions do."""
