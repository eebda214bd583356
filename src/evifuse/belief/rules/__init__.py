"""The combination rules beyond Dempster's and the means, and the two engines that they share.

`chain` multiplies focal sets pair by pair and never subtracts. `lattice` works on commonalities.
"""
