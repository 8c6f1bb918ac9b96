import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import pyxtf
from pyproj import Transformer

from mmdet_nan.errors import InputError
from mmdet_nan.survey.raster import Window
from mmdet_nan.survey.xtf import Recording

REAL = Path(__file__).parents[3] / "shared" / "data" / "scotsman-iver2.xtf"
pytestmark = pytest.mark.filterwarnings("ignore:.*line.xtf")


def only_place(surveyor, path):
    (contact,) = surveyor(path)
    return contact.place


@pytest.mark.parametrize("side", ["port", "starboard"])
@pytest.mark.parametrize("heading", [0, 37, 90, 180, 251, 359])
def test_a_target_is_placed_where_it_lies(spotter, line, heading, side):
    survey = line(heading, side)
    place = only_place(spotter(), survey.write())
    assert survey.miss(place) < 0.2
    assert (place.ping, place.side) == (1150, side)
    measured = place.slant_range_m, place.ground_range_m, place.width_m, place.length_m
    assert measured == pytest.approx((np.hypot(30, 12), 30, 3, 21 / 4), abs=0.25)


@pytest.mark.parametrize("start", [(179.9998, -41), (-0.0002, -0.0002), (15, 78)])
def test_positions_hold_anywhere_on_earth(spotter, line, start):
    survey = line(80, start=start)
    place = only_place(spotter(), survey.write())
    assert survey.miss(place) < 0.2
    assert abs(place.longitude) <= 180


@pytest.mark.parametrize("side", ["port", "starboard"])
@pytest.mark.parametrize(
    "form",
    [
        {"dtype": "u1"},
        {"dtype": "<u4"},
        {"dtype": "<f4"},
        {"kinds": (2, 1)},
        {"kinds": (0, 1, 2)},
        {"kinds": (0, 0, 0, 0, 0, 0, 1, 2)},
        {"apart": True},
        {"near_first": True},
        {"on_ground": True},
        {"edit": lambda row: {"weight": row % 3}},
        {"edit": lambda row: {"range": 75 if row < 60 else 50}},
    ],
    ids=lambda form: next(iter(form)),
)
def test_the_ways_of_storing_a_line_give_one_position(spotter, line, form, side):
    survey = line(side=side)
    place = only_place(spotter(), survey.write(**form))
    assert (place.ping, place.side) == (1150, side)
    assert survey.miss(place) < 0.2


def test_one_side_alone(spotter, line):
    survey = line(side="port")
    assert survey.miss(only_place(spotter(), survey.write(kinds=(1,)))) < 0.2


def test_a_second_frequency_is_read_on_request(spotter, line):
    path = line().write(kinds=(1, 2, 1, 2), seen_by=[3])
    with pytest.warns(UserWarning, match="pair 1 of 2"):
        assert not spotter()(path)
    assert len(spotter(channel_pair=2)(path)) == 1
    with pytest.raises(InputError, match="no channel pair 3"):
        spotter(channel_pair=3)(path)


def test_a_stated_port_order_is_obeyed(spotter, line):
    place = only_place(spotter(port_order="near-first"), line(side="port").write())
    assert place.slant_range_m == pytest.approx(50 - np.hypot(30, 12), abs=0.25)


def test_navigation_in_metres_needs_its_grid(spotter, line):
    survey, to_grid = line(130, "port", (-71.5, 48)), Transformer.from_crs(4326, 32619, True)
    path = survey.write(units=0, edit=lambda row: {"xy": to_grid.transform(*survey.at(row / 4))})
    assert survey.miss(only_place(spotter(crs="EPSG:32619"), path)) < 0.2
    for crs in (None, "EPSG:4326", "EPSG:2249"):  # The last is in feet.
        place = only_place(spotter(crs=crs), path)
        assert place.latitude is None
        assert "--crs" in place.note
        assert place.length_m == pytest.approx(21 / 4, abs=0.05)


@pytest.mark.parametrize(
    ("edit", "note"),
    [
        (lambda s, row: {"xy": s.at(row // 20 * 5)}, None),
        (lambda s, row: {"xy": (0, 0)} if 140 < row < 160 or row < 5 else {}, None),
        (lambda s, row: {"xy": s.at(row / 4, 900)} if row == 130 else {}, None),
        (lambda s, row: {"heading": 0}, "course over ground"),
        (lambda s, row: {"xy": s.at(row / 4 + 40), "layback": 40}, "layback of 40.0 m is applied"),
        (lambda s, row: {"ship": s.at(row / 4 + 40), "layback": 40}, "layback is not applied"),
    ],
    ids=["slow fixes", "dropout", "a wild fix nearby", "no heading", "layback", "layback done"],
)
def test_imperfect_navigation_that_still_tells(spotter, line, edit, note):
    survey = line()
    place = only_place(spotter(), survey.write(edit=lambda row: edit(survey, row)))
    assert survey.miss(place) < 0.2
    assert note in place.note if note else place.note is None


@pytest.mark.parametrize(
    ("units", "edit", "cause"),
    [
        (3, lambda s, row: {"xy": (0, 0), "ship": s.at(row / 4)}, "no navigation"),
        (0, lambda s, row: {}, "in metres, but it looks like degrees"),
        (3, lambda s, row: {"xy": (5e5, 5e6 + row)}, "in degrees, but it looks like metres"),
        (1, lambda s, row: {}, "unknown units"),
        (3, lambda s, row: {"xy": s.at(min(row, 30) / 4)}, "stopped updating"),
        (3, lambda s, row: {"xy": s.at(row / 4, 900)} if row == 150 else {}, "jump"),
        (3, lambda s, row: {"xy": (np.nan, 0)} if row > 100 else {}, "no fix"),
        (3, lambda s, row: {"heading": 200}, "heading is 200, but the track runs 20"),
        (3, lambda s, row: {"heading": 0} if row > 100 else {}, "heading is 0, but"),
        (3, lambda s, row: {"heading": np.radians(20)}, "the track runs 20"),
        (3, lambda s, row: {"heading": np.nan}, "not a place"),
        (3, lambda s, row: {"ship": s.at(row / 4), "cable": 80}, "towed"),
        (3, lambda s, row: {"delay": 0.01}, "delay"),
    ],
)
def test_doubtful_navigation_gives_no_position_and_says_why(spotter, line, units, edit, cause):
    survey = line()
    path = survey.write(units=units, edit=lambda row: edit(survey, row))
    place = only_place(spotter(crs="EPSG:32619"), path)
    assert (place.latitude, place.longitude, place.ping) == (None, None, 1150)
    assert cause in place.note
    assert place.length_m == pytest.approx(21 / 4, abs=0.3) or "metres" in cause


def test_a_sensor_that_hovers_is_placed_by_its_heading_alone(spotter, line):
    survey = line()
    still = {"xy": survey.at(150 / 4)}
    path = survey.write(pings=200, edit=lambda row: still if row > 100 else {"xy": (0, 0)})
    assert survey.miss(only_place(spotter(), path)) < 0.2
    path = survey.write(
        edit=lambda row: still | {"heading": 0} if row > 100 else {"xy": (0, 0), "heading": 0}
    )
    assert "no heading" in only_place(spotter(), path).note


def test_a_missing_altitude_is_owned_up_to(spotter, line):
    place = only_place(spotter(), line().write(edit=lambda row: {"altitude": 0}))
    assert place.ground_range_m == place.slant_range_m
    assert "no altitude" in place.note


@pytest.mark.parametrize("altitude", [12, 0])
def test_the_seabed_is_one_grey_at_all_ranges_and_the_water_stays_dark(spotter, line, altitude):
    with spotter().open(line().write(edit=lambda row: {"altitude": altitude})) as waterfall:
        columns = waterfall.read(Window(0, 0, 500, 100)).pixels[..., 0].mean(0)
    assert np.r_[columns[:185], columns[315:]] == pytest.approx(85, abs=6)
    assert columns[195:305].max() < 15


def test_the_gain_follows_a_long_line_without_seams(spotter, line, monkeypatch):
    monkeypatch.setattr("mmdet_nan.survey.echoes.STRETCH_PINGS", 50)
    survey = line()
    data = bytearray(survey.write(dtype="<f4", kinds=(2,)).read_bytes())
    pings = np.frombuffer(data, "<f4", offset=1024).reshape(300, -1)
    pings[:, 80:330] *= np.geomspace(1, 4, 300)[:, None]
    survey.path.write_bytes(data)
    with spotter().open(survey.path) as waterfall:
        rows = waterfall.read(Window(430, 25, 500, 275)).pixels[..., 0].mean(1)
    assert rows == pytest.approx(85, abs=5)


@pytest.mark.parametrize("into_ping", [3, 100, 300, 1000])
def test_a_truncated_file_gives_what_it_holds(spotter, line, into_ping):
    survey = line()
    data = survey.write().read_bytes()
    survey.path.write_bytes(data[: 1024 + (len(data) - 1024) // 300 * 200 + into_ping])
    with spotter().open(survey.path) as waterfall:
        assert waterfall.size == (500, 200)
    with pytest.warns(UserWarning, match="truncated"):
        assert survey.miss(only_place(spotter(), survey.path)) < 0.2


def test_pings_after_a_damaged_stretch_are_read(spotter, line):
    survey = line()
    data = survey.write().read_bytes()
    survey.path.write_bytes(data[:20_000] + bytes(100_000) + data[120_000:])
    with pytest.warns(UserWarning, match="damaged bytes"):
        place = only_place(spotter(), survey.path)
    assert place.ping == 1150
    assert survey.miss(place) < 0.2


@pytest.mark.parametrize(
    ("keep", "cause"), [(0, "not an XTF file"), (500, "not an XTF"), (1100, "no whole side-scan")]
)
def test_a_file_without_pings_is_refused(spotter, line, keep, cause):
    path = line().write(pings=2)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=f"line.xtf.*{cause}"):
        spotter()(path)


def test_random_damage_never_crashes(spotter, line):
    path, rng = line().write(pings=12), np.random.default_rng(0)
    whole, searched = np.fromfile(path, np.uint8), 0
    for _ in range(60):
        data = whole.copy()
        data[rng.integers(0, len(data), 200)] = rng.integers(0, 256, 200)
        data.tofile(path)
        try:
            with spotter().open(path) as waterfall:
                for row in range(waterfall.size.height):
                    place = waterfall.locate((20, row, 40, row + 1))
                    assert all(np.isfinite(v) for v in vars(place).values() if type(v) is float)
            searched += 1
        except InputError:
            pass
    assert searched > 30


def test_an_index_file_beside_the_recording_is_not_unpickled(spotter, line):
    path = line().write()
    path.with_suffix(".pyxtf_idx").write_bytes(pickle.dumps({}))  # pyxtf would find no ping.
    assert len(spotter()(path)) == 1


def test_memory_does_not_grow_with_the_samples(spotter, line):
    def peak(pings):
        path, surveyor = line().write(pings=pings), spotter(tile=500)
        surveyor.detector.shown = type("Forget", (), {"append": lambda *_: None})()
        tracemalloc.start()
        surveyor(path)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(4000) - peak(2000) < 2000 * 400  # A drawn ping has 500 bytes, a stored one 1000.


@pytest.mark.skipif(not REAL.exists(), reason="needs the shared recording")
def test_a_real_recording_reads_as_pyxtf_reads_it(spotter):
    pings = pyxtf.xtf_read(str(REAL))[1][pyxtf.XTFHeaderType.sonar]
    with REAL.open("rb") as file:
        recording = Recording(REAL, file)
        ours = [[recording.samples(row, side) for side in (0, 1)] for row in range(461)]
    np.testing.assert_array_equal(ours, [ping.data for ping in pings])
    with spotter().open(REAL) as waterfall:
        assert (waterfall.size, waterfall.notes) == ((2048, 461), [])
        places = [waterfall.locate((1300, row, 1320, row + 1)) for row in range(461)]
    assert [place.latitude is None for place in places] == [True] + [False] * 460
