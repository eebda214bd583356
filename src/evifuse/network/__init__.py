"""Live fusion: messages, the fusion centre, its journal, and MQTT."""

from evifuse.network.centre import FusionCentre
from evifuse.network.centres import centre_for
from evifuse.network.log_replay import replay
from evifuse.network.messages import Decision
from evifuse.network.sensor_node import Node
from evifuse.network.settings import Settings
from evifuse.network.timeline_centre import TimelineCentre

__all__ = ["Decision", "FusionCentre", "Node", "Settings", "TimelineCentre", "centre_for", "replay"]
