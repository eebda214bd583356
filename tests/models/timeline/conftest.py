import pytest
from signals.recordings import activity

from evifuse import FusionClassifier, RDSRCClassifier, TimelineClassifier


@pytest.fixture(scope="session")
def model():
    fusion = FusionClassifier(joint=False)
    return TimelineClassifier(classifier=fusion, random_state=0).fit(*activity())


@pytest.fixture
def quick():
    return TimelineClassifier(classifier=RDSRCClassifier(), random_state=0)
