"""The default model: learned evidence, judged row by row and fused by several sources."""
