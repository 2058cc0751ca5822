// Classes with the members that the drop-ins use, under a tracker's names.

#include <Eigen/Geometry>
#include <mutex>
#include <opencv2/core.hpp>
#include <vector>

namespace Sophus {
template <class Scalar>
class SE3 {
  public:
    SE3(const Eigen::Quaternion<Scalar> &turn, const Eigen::Matrix<Scalar, 3, 1> &shift)
        : motion_(Eigen::Translation<Scalar, 3>(shift) * turn) {}
    Eigen::Matrix<Scalar, 4, 4> matrix() const { return motion_.matrix(); }

  private:
    Eigen::Transform<Scalar, 3, Eigen::Isometry> motion_;
};
}  // namespace Sophus

namespace ORB_SLAM3 {

struct MapPoint {
    static std::mutex mGlobalMutex;
    Eigen::Vector3f GetWorldPos() { return position; }
    Eigen::Vector3f position;
};

struct GeometricCamera {
    unsigned GetType() { return type; }
    unsigned type;
};

class Frame {
  public:
    explicit Frame(const Sophus::SE3<float> &pose) : pose_(pose) {}
    Sophus::SE3<float> GetPose() const { return pose_; }
    void SetPose(const Sophus::SE3<float> &pose) { pose_ = pose; }

    static float fx, fy, cx, cy;
    float mbf = 0;
    int N = 0;
    std::vector<MapPoint *> mvpMapPoints;
    std::vector<cv::KeyPoint> mvKeysUn;
    std::vector<float> mvuRight, mvInvLevelSigma2;
    std::vector<bool> mvbOutlier;
    GeometricCamera *mpCamera = nullptr, *mpCamera2 = nullptr;

  private:
    Sophus::SE3<float> pose_;
};

struct Optimizer {
    static int PoseOptimization(Frame *pFrame);
};

}  // namespace ORB_SLAM3
