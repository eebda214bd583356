"""Which of a log's topics and fields are the sensors, and which is the label."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from evifuse.io.recordings.housekeeping import is_housekeeping, is_housekeeping_topic
from evifuse.io.recordings.payloads import EVENTS, UNAVAILABLE, Value, column_of, is_online, state
from evifuse.io.recordings.traffic import Traffic
from evifuse.io.tables.categories import MOST_LEVELS
from evifuse.io.tables.table import TableError, list_names
from evifuse.models.timeline.columns import RECORDING, TIME

Heard = dict[str, dict[str, Counter[Value]]]  # How often each topic's fields had each value.
_MOST_COLUMNS = 1000


def heard_in(recordings: Sequence[Traffic]) -> Heard:
    heard: Heard = defaultdict(lambda: defaultdict(Counter))
    for traffic in recordings:
        for topic, own in traffic.channels.items():
            for name, channel in own.items():
                heard[topic][name].update(channel.values)
                del heard[topic][name][UNAVAILABLE]
    return {topic: dict(own) for topic, own in sorted(heard.items())}


def find_label(heard: Heard, label: str, source: str) -> tuple[str, str]:
    """The topic and the field that `label` names, as ``TOPIC`` or ``TOPIC.FIELD``."""
    if label not in heard:
        for topic, own in heard.items():
            if label.startswith(f"{topic}.") and (name := label[len(topic) + 1 :]) in own:
                return topic, name
        raise TableError(
            f"{source} has no topic or field {label!r}; give --labels a table of intervals, or "
            f"--label one of {list_names(list(heard), 12)}"
        )
    own = {n: seen for n, seen in heard[label].items() if not (n and _of_itself(label, n, seen))}
    changing = [name for name, seen in own.items() if len(seen) > 1]
    for names in (list(own), changing, [n for n in changing if not _is_numeric(own[n])]):
        if len(names) == 1:
            return label, names[0]
    columns = [column_of(label, name) for name in changing or heard[label]]
    raise TableError(f"{source}: give --label the field with the class, of {list_names(columns)}")


def matching(columns: Mapping[str, str], selection: str) -> list[str]:
    """The `columns`, given with their topics, that a list of topics, columns or patterns names."""
    found = []
    for item in [selection] if selection in columns else selection.split(","):
        item = item.strip()
        own = [
            column
            for column, topic in columns.items()
            if any(name == item or fnmatchcase(name, item) for name in (column, topic))
        ]
        if not own:
            topics = list_names(sorted(set(columns.values())), 12)
            raise TableError(f"the log has no topic or field {item!r}; it has {topics}")
        found += own
    return found


@dataclass
class Devices:
    """Each sensor's columns, the `levels` of those that are states, and what was `left_out`."""

    sensors: dict[str, list[str]] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, str]:
        """Each column's topic."""
        return {column: topic for topic, own in self.sensors.items() for column in own}


def find_devices(
    heard: Heard,
    label: str | None,
    chosen: Sequence[str],
    ignore: Sequence[str],
    categorical: Sequence[str],
    source: str,
) -> Devices:
    """The sensors. A field that is `chosen` by its full name is one, even if it is housekeeping."""
    columns = {column_of(topic, name): topic for topic, own in heard.items() for name in own}
    if len(columns) < sum(map(len, heard.values())) or {TIME, RECORDING} & set(columns):
        raise TableError(f"{source}: a topic is named as a column is; record without that topic")
    wanted, ignored, declared = (
        {column for text in texts for column in matching(columns, text)}
        for texts in (chosen or ["*"], ignore, categorical)
    )
    named = {item.strip() for text in chosen for item in text.split(",")}
    labelling = _labelling(heard, label, source) if label else ()
    found = Devices()
    for topic, own in heard.items():
        for name, seen in own.items():
            column = column_of(topic, name)
            is_state = column in declared or not _is_numeric(seen)
            if column in labelling:
                reason = "it gives the label"
            elif column in ignored or column not in wanted:
                reason = "as asked"
            elif column not in named and _of_itself(topic, name, seen):
                reason = "housekeeping"
            elif is_state and len(seen) > MOST_LEVELS:
                reason = f"text with more than {MOST_LEVELS} values"
            elif len(seen) < 2 and not _is_button(name, seen, own):
                reason = "it never changes"
            else:
                found.sensors.setdefault(topic, []).append(column)
                if is_state:
                    found.levels[column] = sorted(map(state, seen))
                continue
            found.left_out.setdefault(reason, []).append(column)
    if not found.sensors:
        raise TableError(f"{source} has no topic with changing readings, besides the label")
    if (count := len(found.columns)) > _MOST_COLUMNS:
        raise TableError(
            f"{source} has {count:,} fields, and a model takes at most {_MOST_COLUMNS:,}; choose "
            "topics with --sensor"
        )
    return found


def may_matter(topic: str, named: Collection[str]) -> bool:
    """Whether a topic is worth reading. One that an option has `named` always is."""
    return not is_housekeeping_topic(topic) or any(topic in text for text in named)


def _labelling(heard: Heard, label: str, source: str) -> set[str]:
    """The label's column, and those in which its device says the same again."""
    topic, name = find_label(heard, label, source)
    whole = label == topic or name.startswith(EVENTS)
    word = name or topic.rpartition("/")[2]
    return {
        column_of(other, own)
        for other, fields in heard.items()
        for own in fields
        if (other == topic and (whole or own == name))
        or other == f"{topic}/{name}"
        or (_tasmota(other) == _tasmota(topic) != "" and (own or other.rpartition("/")[2]) == word)
    }


def _tasmota(topic: str) -> str:
    """The device, if the topic is such as ``stat/DEVICE/RESULT`` or ``DEVICE/tele/STATE``."""
    levels = topic.split("/")[:-1]
    own = [level for level in levels if level not in ("stat", "tele")]
    return "/".join(own) if own != levels else ""


def _of_itself(topic: str, name: str, seen: Counter[Value]) -> bool:
    usual = seen.most_common(1)[0][0] if seen else UNAVAILABLE
    return is_housekeeping(topic, name, usual) or (len(seen) == 1 and is_online(usual))


def _is_numeric(seen: Counter[Value]) -> bool:
    return 2 * sum(n for value, n in seen.items() if isinstance(value, float)) > seen.total()


def _is_button(name: str, seen: Counter[Value], fields: Collection[str]) -> bool:
    """A button has one word, and says when by sending it."""
    is_alone = len(fields) == 1 or name.startswith(EVENTS)
    return is_alone and seen.total() > 1 and not _is_numeric(seen)
