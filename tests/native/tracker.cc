// Uses ORBVocabulary.h and senseline_orbslam3.h as a tracker does, on three threads at once, and prints JSON.

#include "ORBVocabulary.h"
#include "senseline_orbslam3.h"
// The drop-ins come first, since they must need no other header.
#include <atomic>
#include <fstream>
#include <thread>

#include "Frame.h"
#include "print.h"

namespace ORB_SLAM3 {

mutex MapPoint::mGlobalMutex;
float Frame::fx, Frame::fy, Frame::cx, Frame::cy;
const int BY_THE_ORIGINAL = 12345;

#include "pose.inc"  // This is the sample in the docs.
return BY_THE_ORIGINAL;
}

static bool RectifiesAsOpenCV(const cv::Mat &imLeft, const cv::Mat &M1l, const cv::Mat &M2l) {
    const cv::Mat imRight = imLeft, M1r = M1l.clone(), M2r = M2l.clone();
    cv::Mat imLeftToFeed, imRightToFeed, expected;
#include "rectify.inc"  // So is this.
    cv::remap(imLeft, expected, M1l, M2l, cv::INTER_LINEAR);
    return !cv::norm(imLeftToFeed, expected) && !cv::norm(imRightToFeed, expected);
}

static vector<int> Rectify() {
    cv::Mat whole(100, 140, CV_8U), colour(90, 130, CV_8UC3), x(70, 101, CV_32F), y(70, 101, CV_32F), fixed, fractions;
    cv::RNG random(1);
    random.fill(whole, cv::RNG::UNIFORM, 0, 256), random.fill(colour, cv::RNG::UNIFORM, 0, 256);
    for (int row = 0; row < x.rows; row++)
        for (int column = 0; column < x.cols; column++) {
            x.at<float>(row, column) = 1.37f * column + 0.1f * row - 6;
            y.at<float>(row, column) = 1.4f * row - 0.13f * column;
        }
    const cv::Mat grey = whole(cv::Rect(3, 2, 130, 90));
    const cv::Rect part(5, 5, 60, 50);
    cv::convertMaps(x, y, fixed, fractions, CV_16SC2);
    vector<int> equal = {RectifiesAsOpenCV(grey, x, y),   RectifiesAsOpenCV(255 - grey, x, y),
                         RectifiesAsOpenCV(whole, x, y),  RectifiesAsOpenCV(grey, x(part), y(part)),
                         RectifiesAsOpenCV(colour, x, y), RectifiesAsOpenCV(grey, fixed, fractions),
                         RectifiesAsOpenCV(grey, x, y)};
    x += 0.5;  // The maps change in the same memory.
    equal.push_back(RectifiesAsOpenCV(grey, x, y));
    cv::Mat in_place = grey.clone(), expected;
    cv::remap(grey, expected, x, y, cv::INTER_LINEAR);
    senseline::remap(in_place, in_place, x, y, cv::INTER_LINEAR);
    equal.push_back(!cv::norm(in_place, expected));
    return equal;
}

// Every other feature has a map point, and all are marked as outliers.
static Frame ReadFrame(const char *path, cv::Mat &descriptors, list<MapPoint> &map) {
    ifstream file(path, ios::binary);
    float head[21], row[7];
    file.read(reinterpret_cast<char *>(head), sizeof head).read(descriptors.ptr<char>(), descriptors.total());
    const Eigen::Matrix4f guess = Eigen::Matrix4f(head + 5).transpose();
    Frame frame({Eigen::Quaternionf(guess.block<3, 3>(0, 0)), guess.block<3, 1>(0, 3)});
    Frame::fx = head[0], Frame::fy = head[1], Frame::cx = head[2], Frame::cy = head[3], frame.mbf = head[4];
    while (file.read(reinterpret_cast<char *>(row), sizeof row)) {
        map.push_back({Eigen::Vector3f(row)});
        frame.mvpMapPoints.insert(frame.mvpMapPoints.end(), {nullptr, &map.back()});
        frame.mvKeysUn.insert(frame.mvKeysUn.end(), 2, cv::KeyPoint(row[3], row[4], 31, 0, 0, row[6]));
        frame.mvuRight.insert(frame.mvuRight.end(), 2, row[5]);
    }
    for (int octave = 0; octave < 8; octave++) frame.mvInvLevelSigma2.push_back(pow(1.2, -2 * octave));
    frame.N = frame.mvKeysUn.size();
    frame.mvbOutlier.assign(frame.N, true);
    return frame;
}

struct Results {
    Results(const Frame &given, const ORBVocabulary &vocabulary, const cv::Mat &descriptors) : frame(given) {
        vector<cv::Mat> rows;
        for (int row = 0; row < descriptors.rows; row++) rows.push_back(descriptors.row(row));
        DBoW2::BowVector half;
        vocabulary.transform(vector<cv::Mat>(rows.begin(), rows.begin() + 100), half, features, 4);
        vocabulary.transform(rows, bag, features, 4);
        score = vocabulary.score(bag, half);
        inliers = Optimizer::PoseOptimization(&frame);
    }
    Frame frame;
    DBoW2::BowVector bag;
    DBoW2::FeatureVector features;
    vector<int> rectified = Rectify();
    double score;
    int inliers;
};

static void PrintWords(const Results &found, int rows) {
    vector<double> words, weights, groups(rows, -1);
    for (const auto &entry : found.bag) words.push_back(entry.first), weights.push_back(entry.second);
    for (const auto &group : found.features)
        for (unsigned row : group.second) groups[row] = group.first;
    Print("words", words), Print("weights", weights), Print("groups", groups);
}

static void PrintOtherFrames(const Frame &given) {
    Frame few = given, fisheye = given, pair = given;
    GeometricCamera wide = {1};
    few.N = 4, fisheye.mpCamera = &wide, pair.mpCamera2 = given.mpCamera;
    const int inliers = Optimizer::PoseOptimization(&few);
    const bool stays = few.GetPose().matrix() == given.GetPose().matrix();
    Print("with_two", vector<int>{inliers, few.mvbOutlier[1], few.mvbOutlier[3], stays});
    Print("by_the_original", vector<int>{Optimizer::PoseOptimization(&fisheye), Optimizer::PoseOptimization(&pair)});
}

}  // namespace ORB_SLAM3

void Track(const char *frame_path, const char *words_path) {
    using namespace ORB_SLAM3;
    (void)DBoW2::FORB();
    cv::setNumThreads(0);  // ThreadSanitizer cannot follow OpenCV's own pool.
    cout.precision(17);
    cout << "{";
    ORBVocabulary vocabulary;
    Print("loaded", vector<int>{int(vocabulary.size()), vocabulary.loadFromBinFile(frame_path),
                                vocabulary.loadFromTextFile(words_path), vocabulary.loadFromBinaryFile("none"),
                                int(vocabulary.size())});
    cv::Mat descriptors(200, 32, CV_8U);
    list<MapPoint> map;
    GeometricCamera pinhole = {0};
    Frame given = ReadFrame(frame_path, descriptors, map);
    given.mpCamera = &pinhole;
    const Results alone(given, vocabulary, descriptors);

    atomic<int> running(3);
    vector<thread> threads;
    for (int index = 0; index < 3; index++)
        threads.emplace_back([&] {
            const Results found(given, vocabulary, descriptors);
            if (found.bag != alone.bag || found.features != alone.features || found.rectified != alone.rectified ||
                found.frame.GetPose().matrix() != alone.frame.GetPose().matrix())
                abort();
            running--;
        });
    while (running) {  // A mapping thread moves points meanwhile.
        this_thread::sleep_for(chrono::microseconds(100));
        lock_guard<mutex> lock(MapPoint::mGlobalMutex);
        for (MapPoint &point : map) point.position = -Eigen::Vector3f(-point.position);
    }
    for (thread &each : threads) each.join();

    const Eigen::Matrix4f by_rows = alone.frame.GetPose().matrix().transpose();
    Print("pose", vector<float>(by_rows.data(), by_rows.data() + 16));
    Print("outliers", vector<int>(alone.frame.mvbOutlier.begin(), alone.frame.mvbOutlier.end()));
    Print("inliers", vector<int>{alone.inliers}), Print("remapped_as_by_opencv", alone.rectified);
    PrintWords(alone, descriptors.rows), PrintOtherFrames(given);
    cout << "\"score\": [" << alone.score << "]}";
}
