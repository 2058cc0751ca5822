"""The images in ROS 1 bags, ROS 2 bags and MCAP files, whose containers the rosbags library reads."""

from senseline.io.sequences.bags import topics
from senseline.io.sequences.bags.cameras import camera_info, shots
from senseline.io.sequences.bags.reader import files_of, is_bag, opened

__all__ = ["camera_info", "files_of", "is_bag", "opened", "shots", "topics"]
