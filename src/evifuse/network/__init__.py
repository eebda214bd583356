"""Live fusion: messages, the fusion centre, its journal, and MQTT."""

from evifuse.network.centre import FusionCentre
from evifuse.network.log_replay import replay
from evifuse.network.messages import Decision
from evifuse.network.sensor_node import Node
from evifuse.network.settings import Settings

__all__ = ["Decision", "FusionCentre", "Node", "Settings", "replay"]
