"""The default model: learned evidence, judged row by row and fused by a learned stack."""
