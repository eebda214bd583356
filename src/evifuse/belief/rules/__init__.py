"""The combination rules, on `Sources`, and the engines that they share. `registry` names them.

`chain` multiplies focal sets pair by pair and never subtracts. `lattice` works on commonalities.
`folding` is the sure path of Dempster's rule, on which no product underflows.
"""
