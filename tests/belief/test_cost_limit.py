import numpy as np
import pytest

from evifuse.belief import Frame, Mass, TooLargeError, decide


@pytest.mark.parametrize("criterion", ["maximin", "hurwicz"])
def test_many_acts_on_many_large_sets_are_refused(criterion):
    frame = Frame(range(300))
    mass = Mass.from_dict(frame, {tuple(set(range(300)) - {x}): 1 / 300 for x in range(300)})
    costs = np.broadcast_to(np.arange(50_000.0, 0, -1), (300, 50_000))
    assert decide(mass, criterion, costs=costs[:, :10]) == 9
    with pytest.raises(TooLargeError, match=r"50,000 acts' costs on 30. focal sets"):
        decide(mass, criterion, costs=costs)
