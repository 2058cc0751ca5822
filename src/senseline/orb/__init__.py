"""ORB-SLAM3's feature front end: FAST corners, patch moments, the extractor, and matching."""

from senseline.orb.corners import Corners, fast, moments
from senseline.orb.extractor import Extractor, extract
from senseline.orb.features import Features
from senseline.orb.matching import Matches, match
from senseline.orb.parameters import Parameters

__all__ = ["Corners", "Extractor", "Features", "Matches", "Parameters", "extract", "fast", "match", "moments"]
