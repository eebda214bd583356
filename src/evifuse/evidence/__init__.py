"""What several models share in turning readings into evidence."""
