"""What the rules share: their sources, and the ways of multiplying and comparing masses.

`walks` multiplies focal sets pair by pair and never subtracts. `lattice` works on commonalities.
`folding` is Dempster's rule on any focal sets, and the exact path on which nothing underflows.
"""
