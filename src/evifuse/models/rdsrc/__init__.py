"""RDSRC: fuzzy memberships, weighed by how well each column tells the classes apart."""
