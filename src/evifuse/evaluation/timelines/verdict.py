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
    winners, lines = [], []
    for when, own in (("With healthy sensors", [HEALTHY]), ("Under faults", ours.faults)):
        behind, ahead = sorted((stock, ours), key=lambda score: score.figures(*own).macro_f1)
        high, low = (f"{score.figures(*own).macro_f1:.1%}" for score in (ahead, behind))
        folds = ahead.fold_f1(*own), behind.fold_f1(*own)
        wins = high != low and len(folds[0]) > 1 and clearly_beats(*folds)
        winners.append(ahead if wins else None)
        if high == low:
            lines.append(f"{when}, both have a macro F1 of {high}.")
        else:
            doubt = "" if wins else ", which is within the variation between folds"
            lines.append(
                f"{when}, the {ahead.title.lower()} {'wins' if wins else 'leads'} with a macro F1 "
                f"of {high} against {low}{doubt}."
            )
    one, other = ours.figures(HEALTHY), stock.figures(HEALTHY)
    if one.flicker is not None:
        lines.append(
            f"While healthy, the {ours.title.lower()} changes class {one.flicker:.2f} times for "
            f"each true change and is {duration(one.delay)} late on average; the "
            f"{stock.title.lower()} has {other.flicker:.2f} and {duration(other.delay)}."
        )
    healthy, faulty = (winner.name if winner else None for winner in winners)
    return TimelineVerdict(healthy, faulty, _headline(*winners), " ".join(lines))


def _headline(healthy: TimelineScore | None, faulty: TimelineScore | None) -> str:
    if healthy and healthy is faulty:
        return f"The {healthy.title.lower()} wins, with healthy sensors and faulty ones"
    wins = [
        f"the {winner.title.lower()} wins {when}"
        for winner, when in ((healthy, "while sensors are healthy"), (faulty, "when sensors fail"))
        if winner
    ]
    return (", and ".join(wins) or "neither model clearly wins").capitalize()
