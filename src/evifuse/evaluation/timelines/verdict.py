"""Say in words who won."""

from dataclasses import dataclass

from evifuse.evaluation.timelines.scores import HEALTHY, TimelineScore, duration
from evifuse.evaluation.verdict import clearly_beats


@dataclass(frozen=True)
class TimelineVerdict:
    """`healthy` and `faulty` name the method that is clearly better then, if either is."""

    healthy: str | None
    faulty: str | None
    headline: str
    text: str


def judge(ours: TimelineScore, stock: TimelineScore) -> TimelineVerdict:
    """A method wins if it leads in macro F1 over all rows, and clearly so fold by fold."""
    winners, standings, lines = [], [], []
    for when, own in (("With healthy sensors", [HEALTHY]), ("Under faults", ours.faults)):
        behind, ahead = sorted((stock, ours), key=lambda score: score.figures(*own).macro_f1)
        high, low = (f"{score.figures(*own).macro_f1:.1%}" for score in (ahead, behind))
        folds = ahead.fold_f1(*own), behind.fold_f1(*own)
        wins = high != low and len(folds[0]) > 1 and clearly_beats(*folds)
        winners.append(ahead.name if wins else None)
        if high == low:
            standings.append("the two tie")
            lines.append(f"{when}, both have a macro F1 of {high}.")
        else:
            standings.append(f"the {ahead.title.lower()} {'wins' if wins else 'leads'}")
            doubt = "" if wins else ", which is within the variation between folds"
            lines.append(f"{when}, {standings[-1]} with a macro F1 of {high} against {low}{doubt}.")
    one, other = ours.figures(HEALTHY), stock.figures(HEALTHY)
    if one.flicker is not None:
        lines.append(
            f"While healthy, the {ours.title.lower()} changes class {one.flicker:.2f} times for "
            f"each true change and is {duration(one.delay)} late on average; the "
            f"{stock.title.lower()} has {other.flicker:.2f} and {duration(other.delay)}."
        )
    healthy, faulty = winners
    return TimelineVerdict(healthy, faulty, _headline(standings), " ".join(lines))


def _headline(standings: list[str]) -> str:
    healthy, faulty = standings
    if healthy == faulty:
        return f"{healthy} both with healthy sensors and with faulty ones".capitalize()
    return f"{healthy} while sensors are healthy, and {faulty} when they fail".capitalize()
