"""The named methods that the command line fits and compares."""
