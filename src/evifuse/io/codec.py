"""The documented list of the parts that a model file can hold."""

from evifuse.io.model_files import schema

PARTS = {tag: part.cls for tag, part in schema.PARTS.items()}
