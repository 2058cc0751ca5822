"""ORB-SLAM3's feature front end: corners, the extractor, stereo depth, matching, poses and places."""

from senseline.cameras import remap
from senseline.orb.common.parameters import Parameters
from senseline.orb.features.corners import Corners, fast, moments
from senseline.orb.features.extractor import Extractor, extract
from senseline.orb.features.result import Features
from senseline.orb.features.stereo import StereoExtractor, StereoFeatures
from senseline.orb.matching.brute_force import Matches, match, match_batch
from senseline.orb.matching.guided import match_nearby
from senseline.orb.matching.pose import RefinedPose, refine_pose
from senseline.orb.places.database import Lookalikes, Places
from senseline.orb.places.loops import Journey, Revisit
from senseline.orb.places.vocabulary import Bag, Vocabulary
from senseline.orb.recordings.mono import Frame, extract_files
from senseline.orb.recordings.output import Destination, PairDestination
from senseline.orb.recordings.stereo import Pair, extract_pairs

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
    "RefinedPose",
    "Revisit",
    "StereoExtractor",
    "StereoFeatures",
    "Vocabulary",
    "extract",
    "extract_files",
    "extract_pairs",
    "fast",
    "match",
    "match_batch",
    "match_nearby",
    "moments",
    "refine_pose",
    "remap",
]
