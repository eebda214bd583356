import pytest

from evifuse.runtime.pipeline import ahead


def test_items_keep_their_order_and_only_one_is_made_early():
    made = []

    def items():
        for number in range(50):
            made.append(number)
            yield number
        raise ValueError("bad row")

    stream = ahead(ahead(items()))
    for number in range(50):
        assert next(stream) == number
        assert len(made) <= number + 3
    with pytest.raises(ValueError, match="bad row"):
        next(stream)
