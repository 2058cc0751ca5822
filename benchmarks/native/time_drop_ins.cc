// Times the drop-ins on a made-up 752x480 frame, with the classes in tests/native/stand_ins. native.py builds it.

#include <chrono>
#include <cstdio>
#include <opencv2/calib3d.hpp>

#include "Frame.h"
#include "ORBVocabulary.h"
#include "senseline_orbslam3.h"

using namespace ORB_SLAM3;
mutex MapPoint::mGlobalMutex;
float Frame::fx = 458, Frame::fy = 457, Frame::cx = 367, Frame::cy = 248;

template <class Call>
static void Time(const char *name, int repeats, Call call) {
    vector<double> times;
    while (repeats--) {
        const auto start = chrono::steady_clock::now();
        call();
        times.push_back(chrono::duration<double, milli>(chrono::steady_clock::now() - start).count());
    }
    sort(times.begin(), times.end());
    printf("%-44s %8.3f ms\n", name, times[times.size() / 2]);
}

static void Rectification() {
    const cv::Matx33f camera(Frame::fx, 0, Frame::cx, 0, Frame::fy, Frame::cy, 0, 0, 1);
    cv::Mat image(480, 752, CV_8U), x, y, out;
    cv::randu(image, 0, 256);
    cv::initUndistortRectifyMap(camera, cv::Vec4f(-0.28f, 0.07f, 0, 0), cv::Mat(), camera, image.size(), CV_32F, x, y);
    Time("cv::remap of one image", 200, [&] { cv::remap(image, out, x, y, cv::INTER_LINEAR); });
    Time("senseline::remap", 200, [&] { senseline::remap(image, out, x, y, cv::INTER_LINEAR); });
}

static void Pose(cv::RNG &random) {
    Frame given({Eigen::Quaternionf(1, 0.01f, 0, 0.01f).normalized(), {0.05f, 0, 0.05f}});
    GeometricCamera pinhole = {0};
    vector<MapPoint> map(given.N = 400);
    for (MapPoint &point : map) {
        const float x = random.uniform(-3.f, 3.f), y = random.uniform(-2.f, 2.f), z = random.uniform(4.f, 12.f);
        const double noise = random.uniform(0, 8) ? 0.7 : 20, u = Frame::fx * x / z + Frame::cx;
        point.position = {x, y, z};
        given.mvpMapPoints.push_back(&point);
        given.mvKeysUn.emplace_back(u + random.gaussian(noise), Frame::fy * y / z + Frame::cy + random.gaussian(noise), 31);
        given.mvuRight.push_back(random.uniform(0, 2) ? u - 48 / z + random.gaussian(noise) : -1);
    }
    given.mbf = 48, given.mpCamera = &pinhole, given.mvInvLevelSigma2 = {1}, given.mvbOutlier.resize(given.N);
    Time("PoseOptimization of 400 observations", 200, [&] {
        Frame frame = given;
        senseline::PoseOptimization(&frame);
    });
}

static void Words(const char *path) {
    ORBVocabulary vocabulary;
    Time("loadFromTextFile", 3, [&] { vocabulary.loadFromTextFile(path); });
    cv::Mat descriptors(200 * 1000, 32, CV_8U);
    cv::randu(descriptors, 0, 256);
    vector<vector<cv::Mat>> frames(200);
    for (int row = 0; row < descriptors.rows; row++) frames[row / 1000].push_back(descriptors.row(row));
    DBoW2::BowVector bags[2];
    DBoW2::FeatureVector features;
    int next = 0;
    Time("transform of 1,000 new descriptors", 200, [&] {
        vocabulary.transform(frames[next], bags[next % 2], features, 4);
        next++;
    });
    Time("score", 200, [&] { vocabulary.score(bags[0], bags[1]); });
}

int main(int, char **arguments) {
    cv::setNumThreads(1);
    cv::RNG random;
    Rectification(), Pose(random), Words(arguments[1]);
}
