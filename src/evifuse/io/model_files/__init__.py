"""Model files: a zip archive of JSON and arrays, with no pickle."""
