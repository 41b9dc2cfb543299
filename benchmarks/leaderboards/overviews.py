"""Several boards side by side: each model's mean over its seeds, its average over the sets, and which is best."""

import functools
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from .ranking import Board
from .standings import Row, badness


@dataclass
class Score:
    mean: float
    deviation: float | None = None
    """Over the runs, if there are several."""
    runs: int = 1
    low: float | None = None
    high: float | None = None
    marks: str = ""
    best: bool = False

    @classmethod
    def of(cls, figures: Sequence[dict[str, Any] | None], marks: str = "") -> "Score | None":
        """From each run's figure. The interval's ends are averaged too, so it shows the luck of the images alone."""
        given = [figure for figure in figures if figure and figure["value"] is not None]
        if not given:
            return None
        values = [figure["value"] for figure in given]
        bounded = all(figure.get("low") is not None for figure in given)
        low, high = (statistics.fmean(figure[end] for figure in given) if bounded else None for end in ("low", "high"))
        deviation = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values), deviation, len(values), low, high, marks)


def mark_best(scores: Sequence[Score | None], metric: str) -> None:
    """Every one that is printed like the best."""
    given = [score for score in scores if score]
    for score in given:
        score.best = round(badness(metric, score.mean), 3) == min(round(badness(metric, s.mean), 3) for s in given)


@dataclass
class Line:
    model: str
    runs: list[list[Row]]
    """On each board."""
    metric: str

    @functools.cached_property
    def scores(self) -> list[Score | None]:
        return [
            Score.of(
                [row.result["metrics"][self.metric] for row in rows], "".join(sorted({*"".join(r.marks for r in rows)}))
            )
            for rows in self.runs
        ]

    @functools.cached_property
    def average(self) -> Score | None:
        return self.average_on(range(len(self.runs)))

    def average_on(self, places: Sequence[int]) -> Score | None:
        """Each set counts once. Only a run that was scored on all of them has an average."""
        values = defaultdict(list)
        for row in (row for place in places for row in self.runs[place] if row.value(self.metric) is not None):
            values[row.name].append(row.result["metrics"][self.metric]["value"])
        return Score.of([{"value": statistics.fmean(found)} for found in values.values() if len(found) == len(places)])

    @property
    def row(self) -> Row:
        return next(row for rows in self.runs for row in rows)


@dataclass
class Answer:
    model: str
    score: Score
    sets: int
    verdict: str
    next_best: list[tuple[str, Score]]
    """On the same sets."""
    chance: float | None


class Overview:
    def __init__(self, boards: Sequence[Board], metric: str) -> None:
        self.boards, self.metric = boards, metric
        by_board = [board.models for board in boards]
        lines = [
            Line(model, [runs.get(model, []) for runs in by_board], metric) for model in sorted(set().union(*by_board))
        ]
        self.lines = sorted((line for line in lines if any(line.scores)), key=self._standing)
        self.contestants = [line for line in self.lines if not line.row.floor]
        for column in zip(*([line.average, *line.scores] for line in self.contestants), strict=True):
            mark_best(column, metric)

    def _standing(self, line: Line) -> tuple[bool, int, float]:
        means = [score.mean for score in line.scores if score]
        return line.row.floor, -len(means), badness(self.metric, statistics.fmean(means))

    @property
    def headings(self) -> list[str]:
        uses = Counter(board.name for board in self.boards)
        return [b.name + (f" {b.split['fingerprint'][:8]}" if uses[b.name] > 1 else "") for b in self.boards]

    @property
    def chance(self) -> float | None:
        return self._chance_on(range(len(self.boards)))

    def _chance_on(self, places: Sequence[int]) -> float | None:
        levels = [
            self.boards[place].chance[self.metric] for place in places if self.metric in self.boards[place].chance
        ]
        return statistics.fmean(levels) if levels else None

    def _lead(self, first: Line, second: Line, places: Sequence[int]) -> str:
        """A clear lead is one in which every run of the first beats every run of the second."""
        clear, few = 0, True
        for place in places:
            found = self.boards[place].comparisons
            apart = {(one.better, one.worse) for one in found if one.significant}
            clear += all((a.name, b.name) in apart for a in first.runs[place] for b in second.runs[place])
            few &= all(one.too_few for one in found)
        if few:
            return f"Too few images to tell it from {second.model}."
        if not clear:
            return f"Not clearly ahead of {second.model}."
        return f"Clearly ahead of {second.model}" + (
            "." if clear == len(places) else f" on {clear} of {len(places)} sets."
        )

    def _other_leaders(self, best: Line, lines: Sequence[Line]) -> list[str]:
        leads = []
        for place, heading in enumerate(self.headings):
            leaders = [line for line in lines if getattr(line.scores[place], "best", False)]
            if leaders and not any(line is best for line in leaders):
                leads.append(f"On {heading}, {leaders[0].model} leads.")
        return leads if len(leads) < 3 else [f"Others lead on {len(leads)} sets."]

    def answer(self) -> Answer | None:
        """The best average among the models that were scored on the most sets, and had seen none of them."""
        fair = [line for line in self.contestants if not any(score and score.marks for score in line.scores)]
        if not (lines := fair or self.contestants):
            return None
        places = [place for place, score in enumerate(lines[0].scores) if score]
        averaged = [(line, average) for line in lines if (average := line.average_on(places))]
        if not averaged:
            return None
        (best, score), *rest = sorted(averaged, key=lambda pair: badness(self.metric, pair[1].mean))
        alone = (
            "The only model scored here."
            if len(self.contestants) == 1
            else "No other model was tested on these same sets."
        )
        said, chance = [self._lead(best, rest[0][0], places) if rest else alone], self._chance_on(places)
        if self.metric.startswith("false_alarm") or self.metric.endswith("recall"):
            flagged = "everything" if self.metric.endswith("recall") else "nothing"
            said.append(f"Flagging {flagged} would win here, so read it beside the other sets.")
        elif chance is not None and badness(self.metric, score.mean) >= badness(self.metric, chance):
            said.insert(0, "No model does better than chance.")
        said += [] if fair else ["It had seen some of this data."]
        said += self._other_leaders(best, lines)
        next_best = [(line.model, average) for line, average in rest[:2]]
        return Answer(best.model, score, len(places), " ".join(said), next_best, chance)


def grouped(boards: Sequence[Board], key: Callable[[Board], Hashable]) -> list[list[Board]]:
    groups = defaultdict(list)
    for board in boards:
        groups[key(board)].append(board)
    return list(groups.values())
