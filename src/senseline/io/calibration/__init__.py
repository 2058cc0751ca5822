"""Calibration files: ORB-SLAM3's settings, EuRoC's, KITTI's, Kalibr's, ROS's and OpenCV's."""

from senseline.io.calibration.reading import calibration_files, calibration_of, read_calibration, read_rig

__all__ = ["calibration_files", "calibration_of", "read_calibration", "read_rig"]
