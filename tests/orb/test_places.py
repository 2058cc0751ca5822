import struct
from functools import partial

import numpy as np
import pytest
from support import OUTSIDE_DATA, noise, outside, photo

from senseline import orb

backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def node(parent, is_word, byte, weight):
    return f"{parent} {is_word} {f'{byte} ' * 32} {weight}"


# The root has the word 0 and a branch, whose children are the words 1 to 3. The last two are equal.
NODES = [
    node(0, 1, 0, 0.1),
    node(0, 0, 255, 0),
    node(2, 1, 255, "2.5e-1"),
    node(2, 1, 127, 0),
    node(2, 1, 127, 9),
]
DESCRIPTORS = np.repeat(np.uint8([[255], [0], [127], [1], [0]]), 32, axis=1)


def load(tmp_path, lines, backend="cpu", newline="\n"):
    (tmp_path / "v.txt").write_bytes(newline.join(lines).encode())
    return orb.Vocabulary.load(tmp_path / "v.txt", backend=backend)


@backends
@pytest.mark.parametrize("path", outside("orb/frame/vocabulary.txt"))
def test_equals_dbow2(path, backend):
    vocabulary, recorded = (
        orb.Vocabulary.load(path, backend=backend),
        np.load(path.with_suffix(".expected.npz")),
    )
    bags, places = [], orb.Places(vocabulary)
    for name in recorded["names"]:
        bags.append(vocabulary.transform(np.load(OUTSIDE_DATA / f"orb/expected/{name}.npz")["descriptors"]))
        for field, values in vars(bags[-1]).items():
            np.testing.assert_array_equal(values, recorded[f"{name}_{field}"], strict=True)
    assert [[vocabulary.score(a, b) for b in bags] for a in bags] == recorded["scores"].tolist()
    assert [places.add(bag) for bag in bags] == [0, 1, 2, 3]
    assert places.query(bags[1]).scores.tolist() == sorted(recorded["scores"][1], reverse=True)


@backends
@pytest.mark.parametrize(
    ("kinds", "weights"),
    [
        ("0 0", np.array([0.1 + 0.1 + 0.1, 0.25]) / (0.1 + 0.1 + 0.1 + 0.25)),
        ("0 2", np.array([0.1, 0.25]) / 0.35),
        ("1 3", np.array([0.1, 0.25]) / (0.1 * 0.1 + 0.25 * 0.25) ** 0.5),
        ("5 1", np.array([0.1 + 0.1 + 0.1, 0.25]) / 2),
        ("5 3", np.array([0.1, 0.25])),
    ],
)
def test_each_weighting_and_scoring(kinds, weights, backend, tmp_path):
    vocabulary = load(tmp_path, [f"3 2  {kinds}", *NODES, ""], backend)
    bag = vocabulary.transform(DESCRIPTORS, levels_up=0)
    assert (bag.words.tolist(), bag.weights.tolist(), bag.groups.tolist()) == (
        [0, 1],
        weights.tolist(),
        [3, 1, -1, 1, 1],
    )
    assert [vocabulary.transform(DESCRIPTORS, up).groups[0] for up in (1, 2, 4)] == [2, 0, 0]
    assert vocabulary.transform(DESCRIPTORS[:0]).weights.dtype == np.float64


@backends
def test_any_spacing_and_ends_of_lines(backend, tmp_path):
    lines = ["\ufeff3 2 0 0", "", *(" " + each.replace(" ", " \t") + " " for each in NODES), "", ""]
    assert load(tmp_path, lines, backend, "\r\n").transform(DESCRIPTORS).words.tolist() == [0, 1]


@backends
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "does not begin"),
        (["3 11 0 0", *NODES], "does not begin"),
        (["3 2 0 0"], "no nodes"),
        (["3 2 0 0", *NODES[:2]], "cut off"),
        (["3 2 0 0", NODES[0], NODES[1][:50]], "line 3 is not"),
        (["3 2 0 0", node(0, 1, 256, 1)], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1000, 1)], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1, "1,5")], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1, "")], "line 2 is not"),
        (["3 2 0 0", *["0 1" + " 0" * 32] * 100_000], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1, "1_0")], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1, "0x10")], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1, "1 1")], "line 2 is not"),
        (["3 2 0 0", node(0, 1, 1, "nan")], "not finite"),
        (["3 2 0 0", node(1, 1, 1, 1)], "before its parent"),
    ],
)
def test_a_bad_file_is_named(lines, message, backend, tmp_path):
    with pytest.raises(ValueError, match=f"v.txt: .*{message}"):
        load(tmp_path, lines, backend)


@pytest.mark.parametrize("name", ["words.txt", "words.bin"])
def test_a_trained_vocabulary_survives_its_file(name, tmp_path):
    images = [noise(600, 32, seed) for seed in range(3)] + [np.zeros((50, 32), np.uint8)]
    trained = orb.Vocabulary.train(images, branches=5, levels=5)
    trained.save(tmp_path / name)
    assert 1000 < len(trained) <= 1801
    for backend in ("cpu", "reference"):
        ours, theirs = (
            each.transform(images[1], 2)
            for each in (trained, orb.Vocabulary.load(tmp_path / name, backend=backend))
        )
        np.testing.assert_equal(vars(ours), vars(theirs))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"cut off|not a node"):
        orb.Vocabulary.load(tmp_path / name)


def test_the_common_binary_layout(tmp_path):
    rows = [[float(each) for each in line.split()] for line in NODES]
    nodes = [struct.pack("<i32Bf?", int(row[0]), *map(int, row[2:34]), row[34], row[1]) for row in rows]
    data = struct.pack("<6i", len(nodes) + 1, 41, 3, 2, 0, 0) + b"".join(nodes)
    (path := tmp_path / "ORBvoc.bin").write_bytes(data)
    ours, text = (
        each.transform(DESCRIPTORS, 0)
        for each in (orb.Vocabulary.load(path), load(tmp_path, ["3 2 0 0", *NODES]))
    )
    assert (ours.groups.tolist(), ours.weights) == (text.groups.tolist(), pytest.approx(text.weights))
    path.write_bytes(data[:-41])
    with pytest.raises(ValueError, match="counts 5 nodes, and has 4"):
        orb.Vocabulary.load(path)


def test_training_finds_the_clusters():
    centres, flips = (
        noise(4, 32),
        noise(400, 32, 1) & noise(400, 32, 2) & noise(400, 32, 3) & noise(400, 32, 4),
    )
    members = centres.repeat(100, axis=0) ^ flips
    groups = orb.Vocabulary.train([members], 4, 1).transform(members, 0).groups.reshape(4, 100)
    assert (groups == groups[:, :1]).all() and len(set(groups[:, 0])) == 4


def test_the_index_gives_the_scores_of_comparing_with_every_frame():
    images = [noise(20 * (seed % 7), 32, seed) for seed in range(40)]
    vocabulary = orb.Vocabulary.train(images, 6, 3)
    bags, places = list(map(vocabulary.transform, images)), orb.Places(vocabulary)
    for bag in bags:
        places.add(bag)
    scores = np.array([vocabulary.score(bags[9], other) for other in bags[:30]])
    found = places.query(bags[9], count=4, before=30)
    assert (found.frames.tolist(), found.scores.tolist()) == (
        np.argsort(-scores)[:4].tolist(),
        sorted(scores)[:-5:-1],
    )


def test_only_a_place_that_was_left_is_revisited():
    world = np.hstack(
        [photo(200, 380), noise(25, 120).repeat(8, axis=0).repeat(8, axis=1) // 2 + noise(200, 960) // 8]
    )
    path = [0] * 6 + list(range(0, 900, 60)) + [10, 70]
    with orb.Journey() as journey:
        for x in path:
            journey.add(orb.extract(world[:, x : x + 240], n_features=400))
        found = list(journey.revisits(journey.vocabulary()))
    assert [(each.frame, abs(path[each.earlier] - path[each.frame])) for each in found] == [
        (21, 10),
        (22, 10),
    ]


@pytest.mark.parametrize("spoilt", [[noise(200, 240)], [np.zeros((200, 240), np.uint8)] * 6])
def test_spoilt_frames_do_not_make_a_lingering_camera_revisit(spoilt):
    lingering = [photo(200, 300)[:, x : x + 240] for x in range(8)]
    with orb.Journey() as journey:
        for image in lingering + spoilt + lingering:
            journey.add(orb.extract(image, n_features=400))
        assert list(journey.revisits(journey.vocabulary())) == []


def test_features_in_place_of_a_bag_are_named(tmp_path):
    vocabulary, features = load(tmp_path, ["3 2 0 0", *NODES]), orb.extract(noise(80, 80))
    places, bag = orb.Places(vocabulary), vocabulary.transform(features)
    for call in (
        places.add,
        places.query,
        partial(vocabulary.score, bag),
        partial(vocabulary.score, other=bag),
    ):
        with pytest.raises(TypeError, match=r"a bag from Vocabulary\.transform, not Features"):
            call(features)
