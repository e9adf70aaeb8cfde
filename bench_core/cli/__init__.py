"""The command line: a thin module for each command, which imports its work only when called."""
