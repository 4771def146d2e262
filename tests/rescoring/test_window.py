import pytest

from fsspark.data.records import Piece
from fsspark.rescoring.window import recent


@pytest.mark.parametrize(
    "folder",
    [
        "date=2026-01-{}",
        "dt=202601{}",
        "2026/01/{}",
        "year=2026/month=1/day={}",
        "dt=2026-01-{}-05",
        "t=2026-01-{} 00%3A00",
    ],
)
def test_date_partitions(folder):
    pieces = [Piece(f"/d/2020-05-05/{folder.format(day)}/a.csv", "csv", 1) for day in (29, 30, 31)]
    assert recent(pieces, "2d", "auto") == pieces[1:]


def test_a_date_above_every_file_dates_none():
    pieces = [Piece(f"/d/2026-01-05/inbox/{hours}.csv", "csv", 1, hours * 3600) for hours in (0, 5)]
    assert recent(pieces, "2h", "auto") == pieces[1:]
