"""ORB-SLAM3's feature front end: corners, the extractor, stereo depth, matching and places."""

from senseline.cameras import remap
from senseline.orb.corners import Corners, fast, moments
from senseline.orb.destination import Destination, PairDestination
from senseline.orb.extractor import Extractor, extract
from senseline.orb.features import Features
from senseline.orb.files import Frame, extract_files
from senseline.orb.matching import Matches, match
from senseline.orb.nearby import match_nearby
from senseline.orb.pairs import Pair, extract_pairs
from senseline.orb.parameters import Parameters
from senseline.orb.places import Lookalikes, Places
from senseline.orb.revisits import Journey, Revisit
from senseline.orb.stereo import StereoExtractor, StereoFeatures
from senseline.orb.vocabulary import Bag, Vocabulary

__all__ = [
    "Bag",
    "Corners",
    "Destination",
    "Extractor",
    "Features",
    "Frame",
    "Journey",
    "Lookalikes",
    "Matches",
    "Pair",
    "PairDestination",
    "Parameters",
    "Places",
    "Revisit",
    "StereoExtractor",
    "StereoFeatures",
    "Vocabulary",
    "extract",
    "extract_files",
    "extract_pairs",
    "fast",
    "match",
    "match_nearby",
    "moments",
    "remap",
]
