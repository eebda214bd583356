import json

import numpy as np
import pytest
from network import devices
from network.mosquitto import MOSQUITTO, Network

from evifuse import FusionClassifier, save
from evifuse.network import FusionCentre, Settings

SENSORS = {"radar": [0, 1], "camera": [2, 3], "sound": [4, 5]}
CLASSES = np.array(["bus", "car", "van"])


@pytest.fixture(scope="session")
def traffic():
    """Every column reads 3 times the class's index, with noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    return 3 * y[:, None] + rng.normal(size=(600, 6)), CLASSES[y]


@pytest.fixture(scope="session")
def model(traffic):
    return FusionClassifier(SENSORS, joint=False, random_state=0).fit(*traffic)


@pytest.fixture(scope="session")
def room_model(tmp_path_factory):
    return devices.fitted(tmp_path_factory.mktemp("room"), devices.room(1200))


@pytest.fixture
def network(require, tmp_path):
    require(MOSQUITTO, "mosquitto")
    network = Network(tmp_path)
    yield network
    network.close()


@pytest.fixture
def saved(model, tmp_path):
    save(model, tmp_path / "model")
    return tmp_path / "model"


class Site:
    """A centre that is spoken to in keywords."""

    def __init__(self, model, **settings):
        self.centre = FusionCentre(model, Settings(**settings))

    def send(self, sensor, time, seen="car", *, now="on time", entity="e", **fields):
        body = fields or {"values": [3.0 * list(CLASSES).index(seen)] * 2}
        payload = json.dumps({"entity": entity, "sensor": sensor, "time": time} | body).encode()
        refusal = self.centre.receive(payload, time if now == "on time" else now)
        return refusal and refusal.kind

    def all_send(self, time, seen="car", **options):
        for sensor in SENSORS:
            assert self.send(sensor, time, seen, **options) is None

    def at(self, now):
        self.centre.advance(now)
        return self.centre.decisions()


@pytest.fixture
def site(model):
    return lambda model=model, **settings: Site(model, **settings)
