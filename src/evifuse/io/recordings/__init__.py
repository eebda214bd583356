"""Raw recordings as people have them: wide or long, in a file or in folders, on any clock."""
