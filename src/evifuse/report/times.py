"""Show the seconds that a model works in as the user's own times."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from evifuse.io.recordings.clock import DAY, Clock, is_dated
from evifuse.models.timeline.columns import TIME, as_frame, seconds


@dataclass(frozen=True)
class Times:
    """`zone` is None for plain seconds, and `form` is the format of a date."""

    zone: tzinfo | None = None
    form: str = "%Y-%m-%d %H:%M:%S"

    @classmethod
    def of(cls, X: Any, clock: Clock | None = None) -> Self:
        """As `X` has its times, or as the file with this `clock` had them."""
        first = as_frame(X)[TIME][:1]
        if clock is not None:
            if clock.is_time_of_day:
                return cls(UTC, "%H:%M:%S")
            first = nw.from_native(clock.write(seconds(first)), series_only=True)
        if name := getattr(first.dtype, "time_zone", None):
            return cls(ZoneInfo(name), f"{cls.form} %Z")
        if first.dtype == nw.String and (
            own := re.search(r":\d\d.*?(Z|[+-]\d\d:?\d\d)$", first[0])
        ):
            return cls(datetime.strptime(own[1], "%z").tzinfo, f"{cls.form} %Z")
        if first.dtype in (nw.Datetime, nw.Date, nw.String):
            return cls(UTC)
        return cls(UTC, f"{cls.form} %Z") if is_dated(seconds(as_frame(X)[TIME][:1])) else cls()

    def __call__(self, time: float) -> str:
        if self.zone is None:
            return f"{time:,.1f} s"
        return datetime.fromtimestamp(time, self.zone).strftime(self.form)

    def mark(self, ax: Axes) -> None:
        """Put round times on a horizontal axis that is in seconds."""
        if self.zone is None:
            ax.xaxis.set_major_formatter(FuncFormatter(lambda time, _: f"{time:,.10g} s"))
            return
        untyped: Any = dates
        start, end = ax.get_xlim()
        locator = untyped.AutoDateLocator(self.zone, minticks=4, maxticks=12)
        ends = (datetime.fromtimestamp(time, self.zone) for time in (start, max(end, start + 5)))
        days, day = (
            np.asarray(locator.tick_values(*ends)),
            "%d %b" if "%d" in self.form else "%H:%M",
        )
        names = untyped.ConciseDateFormatter(
            locator,
            self.zone,
            formats=["%Y", "%b", day, "%H:%M", "%H:%M", "%H:%M:%S"],
            zero_formats=["", "%Y", day, day, "%H:%M", "%H:%M:%S"],
        ).format_ticks(days)
        ax.set_xticks((days - untyped.date2num(np.datetime64(0, "s"))) * DAY, names)
        ax.set_xlim(start, end)
