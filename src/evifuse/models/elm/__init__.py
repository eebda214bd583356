"""The extreme learning machine, alone and as the decision stage of DSET-E."""
