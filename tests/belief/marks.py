"""Marks that several test files use."""

import pytest
from numba import config

compiled = pytest.mark.skipif(bool(config.DISABLE_JIT), reason="too large to run as plain Python")
