"""What a cell of the suite-by-device matrix says, in the console and in the page alike."""

from typing import NamedTuple

from farm.model.scoreboard import Score
from farm.model.verdicts import Status


class MatrixCell(NamedTuple):
    status: Status
    text: str
    brief: str  # Without the number of results that are due, for a narrow column.


def matrix_cell(score: Score, due: int) -> MatrixCell:
    """A number comes with the word for what it counts, unless every case has passed."""

    def counting(status: Status, mark: str, number: int, word: str) -> MatrixCell:
        return MatrixCell(status, f"{mark}{number:,}/{due:,} {word}", f"{mark}{number:,} {word}")

    if score.red:
        return counting(Status.RED, "✗ ", score.red, "red")
    if score.done < due:
        return counting(Status.INCOMPLETE, "", score.done, "done")
    if score.passed == due:
        return MatrixCell(Status.GREEN, f"✓ {due:,}", f"✓ {due:,}")
    if score.passed:
        return counting(Status.GREEN, "✓ ", score.passed, "pass")
    if score.excused:
        return counting(Status.GREEN, "✓ ", score.excused, "known")
    return MatrixCell(Status.INCOMPLETE, "none ran", "none ran")
