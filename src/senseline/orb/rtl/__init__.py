"""FAST and moments as streaming hardware, and the back end that simulates it."""

from senseline.orb.rtl.cores import FastCore, FrontendCore, MomentsCore
from senseline.orb.rtl.kernels import fast, moments

__all__ = ["FastCore", "FrontendCore", "MomentsCore", "fast", "moments"]
