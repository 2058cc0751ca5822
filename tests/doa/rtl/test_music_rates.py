"""The music core when it is sized for a rate, and its bearings. Small sizes keep the simulators quick."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hardware import check, stalls
from music_inputs import any_table, hard_snapshots
from support import needs_compiler

from senseline import doa, hw
from senseline.doa.rtl import MusicCore
from senseline.doa.rtl.music import model
from senseline.doa.rtl.music.rates import Form
from senseline.hw.design import elaborate

#: Each has a stage at its limit: the Jacobi units, the projector behind one slot, and the output.
PACED = {
    MusicCore(sensors=3, samples=64, points=90, region=2, clocks=193, bearings=True): (2, 2, 2, 1, 1),
    MusicCore(sensors=4, samples=74, points=238, region=7, clocks=740, spectrum=False): (1, 1, 1, 1, 1),
    MusicCore(sensors=2, samples=70, points=130, region=2, clocks=140, bearings=True): (2, 1, 2, 1, 2),
}


@pytest.fixture(params=PACED, ids=lambda core: f"{core.sensors} sensors")
def core(request):
    return request.param


def test_the_least_that_meets_the_rate_is_chosen():
    assert {core: core.form[:5] for core in PACED} == PACED
    assert MusicCore(clocks=288).form == Form(18, 4, 2, 7, 2, True)
    assert (MusicCore().form, MusicCore().lanes) == (Form(), 3)
    assert MusicCore(clocks=1000, lanes=9).form.lanes == 9


@pytest.mark.parametrize("options", [{}, {"lanes": 4}, {"sensors": 16}, {"points": 2048}, {"samples": 1000}])
def test_a_rate_that_is_refused_names_the_best(options):
    with pytest.raises(ValueError, match="every 100 clocks is too fast") as refusal:
        MusicCore(clocks=100, **options)
    best = int(re.search(r"is ([\d,]+)$", str(refusal.value))[1].replace(",", ""))
    assert MusicCore(clocks=best, **options).clocks == best
    with pytest.raises(ValueError, match="too fast"):
        MusicCore(clocks=best - 1, **options)


@needs_compiler
def test_it_keeps_its_rate_whatever_the_snapshots_hold(core):
    snapshots = np.concatenate([hard_snapshots(core, seed) for seed in range(8)])
    for sources in (1, core.sensors - 1):
        run = check(core, [core.trial(snapshots, any_table(core), sources, 1e9)])
        ends = run.sent_at[run.output.last]
        assert (ends[-1] - ends[-49]) // 48 <= core.clocks
    assert hw.measure(core, core.trial(snapshots[:1], any_table(core))).cycles_per_frame <= core.clocks


@needs_compiler
@pytest.mark.parametrize("seed", range(4))
def test_results_keep_their_order_under_stalls_as_tables_and_settings_change(core, seed):
    trials = [
        core.trial(hard_snapshots(core, n)[n:], any_table(core, n), 1 + n % (core.sensors - 1), 9 * n)
        for n in (0, 8, 7, 8, 3, 1)
    ]
    check(core, [*trials, *core.examples()], **stalls(seed))


def test_it_is_held_to_the_same_bits_as_the_small_core(core):
    small, given = replace(core, clocks=None, spectrum=True), (hard_snapshots(core), any_table(core), 1, 5.0)
    (values, spectrum, tags), found = (each.read(each.trial(*given).expected) for each in (small, core))
    for ours, theirs in zip(found, (values, spectrum[:, : core.points * core.spectrum], tags), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@needs_compiler
def test_the_small_core_gives_bearings_too():
    core = MusicCore(sensors=4, samples=5, points=24, region=2, spectrum=False, bearings=True)
    trials = [core.trial(hard_snapshots(core, n), any_table(core, n), n, 1e9) for n in (1, 2, 3)]
    bearings = core.read_bearings(check(core, trials, **stalls(0)).output)
    assert np.isfinite(bearings).sum(axis=1).reshape(3, -1).max(axis=1).tolist() == [1, 2, 3]


def test_bearings_are_the_parabolas_minima_and_agree_with_the_cpu():
    core, array, grid = MusicCore(bearings=True), doa.Array.linear(8, 0.5), np.linspace(-90, 90, 256)
    snapshots = doa.simulate(array, [-20, 35], 10, batch=20, seed=0)
    output = core.trial(snapshots, array.steering(grid), 2).expected
    positions, spectra = core.read_bearings(output), core.read(output)[1]
    assert np.isnan(positions[:, 2:]).all()
    for found, spectrum in zip(positions[:, :2], spectra, strict=True):
        places = np.rint(found).astype(int)
        curves = [np.polyfit([-1, 0, 1], spectrum[place - 1 : place + 2], 2) for place in places]
        vertices = places + np.array([-b / (2 * a) for a, b, _ in curves])
        np.testing.assert_allclose(found, vertices, atol=1.5 * 2.0**-model.POSITION_BITS)
        assert spectrum[places[0]] <= spectrum[places[1]]
    azimuths = np.sort(np.interp(positions[:, :2], np.arange(256), grid))
    np.testing.assert_allclose(azimuths, doa.Music(array, sources=2)(snapshots).azimuth, atol=0.02)


def test_bearings_must_be_asked_for():
    with pytest.raises(ValueError, match="bearings=True"):
        MusicCore().read_bearings(MusicCore().examples()[0].expected)


def test_every_register_has_a_name(core):
    assert "unnamed" not in elaborate(core).verilog


@needs_compiler
def test_the_command_reports_the_rate(senseline):
    np.save("samples.npy", doa.simulate(doa.Array.linear(3, 0.5), [10], samples=200, seed=0)[0])
    line = (
        "hw simulate music samples.npy --array line:3:0.5wl --sensors 3 --samples 64 --points 90 --region 2"
    )
    done = senseline(*line.split(), "--clocks", 193, "--bearings", "--json").json
    assert done["equals_reference"] and done["cycles_per_frame"] <= 193
    assert "the best for these sizes is" in " ".join(senseline(*line.split(), "--clocks", 50).err.split())


def test_lanes_that_were_derived_are_derived_again():
    assert replace(MusicCore(clocks=1000), clocks=288) == MusicCore(clocks=288)


@pytest.mark.parametrize(
    ("options", "bits", "message"),
    [
        ({}, 64, "512 clocks at best, not the 288 asked for; that needs streams of 128 bits"),
        (
            {"sensors": 2, "samples": 8},
            32,
            "290 clocks at best, not the 288 asked for; that needs streams of 64",
        ),
    ],
)
def test_a_wrapper_that_would_miss_the_rate_is_refused(options, bits, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        hw.export(MusicCore(clocks=288, **options), tmp_path, system=bits)
    assert not list(tmp_path.iterdir())
