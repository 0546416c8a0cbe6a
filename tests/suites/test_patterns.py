import numpy as np
import pytest

from suites.checking.golden import judged

EXPECTED = np.arange(12 * 40, dtype=np.float64).reshape(12, 40)


def diagnosis(*places, by=50.0, tolerance=0.5):
    got = EXPECTED.copy()
    for place in places:
        got[place] += by
    with np.errstate(all="ignore"):
        return judged(got, EXPECTED, tolerance).diagnosis


@pytest.mark.parametrize(
    ("places", "how", "pattern", "detail"),
    [
        ([np.s_[:]], {}, "everywhere", ""),
        ([np.s_[:, 32:]], {}, "axis_tail", "the last 8 of 40 along axis 1"),
        ([np.s_[11]], {}, "axis_tail", "the last 1 of 12 along axis 0"),
        ([np.s_[:, 3::4]], {}, "every_nth_lane", "lane 3 of every 4 along axis 1"),
        ([np.s_[::11], np.s_[1:-1, ::39]], {}, "border", "the ends of axis 0 and axis 1"),
        ([np.s_[2, 5], np.s_[7, 39], np.s_[0, 0]], {}, "scattered", ""),
        ([np.s_[:, 39]], {"by": np.nan}, "nan_or_inf", "the last 1 of 40 along axis 1"),
        ([np.s_[2, 5]], {"by": 0.7}, "just_over_bound", ""),
        ([np.s_[2, 5], np.s_[3, 3]], {"by": 1, "tolerance": 0}, "one_quantum", ""),
    ],
)
def test_each_pattern_is_told_from_the_others(places, how, pattern, detail):
    found = diagnosis(*places, **how)
    assert (found.pattern, found.detail) == (pattern, detail)


def test_the_worst_elements_come_first_and_the_picture_shows_where():
    found = diagnosis(np.s_[:, 32:], np.s_[5, 33])
    assert (found.worst[0].index, found.worst[0].expected, found.worst[0].got) == ((5, 33), "233", "333")
    assert set(found.picture) == {"." * 24 + "#" * 8}
