// Uses ORBextractor.h as a tracker's stereo frame does, and prints the results as JSON.

#include "ORBextractor.h"

#include <iostream>
#include <thread>

#include "print.h"

struct Frame {
    ORB_SLAM3::ORBextractor *mpORBextractorLeft, *mpORBextractorRight;
    cv::Mat mK;
    float mbf;
    std::vector<float> mvuRight, mvDepth;
    void ComputeStereoMatches();
};

#include "stereo.inc"  // This is the sample in the docs.

template <class Call>
static int Throws(Call call) {
    try {
        call();
    } catch (const std::invalid_argument &) {
        return 1;
    }
    return 0;
}

void Track(const char *left_path, const char *right_path) {
    std::list<int> is_included;
    ORB_SLAM3::ORBextractor left(500, 1.2f, 8, 20, 7), right(500, 1.2f, 8, 20, 7);
    const cv::Rect inside(3, 2, 320, 200);  // A region's rows are not contiguous.
    const cv::Mat images[] = {cv::imread(left_path, 0)(inside), cv::imread(right_path, 0)(inside)};
    std::vector<cv::KeyPoint> points[2];
    cv::Mat descriptors[2];
    std::vector<int> lapping = {100, 200}, none = {0, 0};
    int outside = 0;
    for (int frame = 0; frame < 3; frame++) {
        std::thread first([&] { outside = left(images[0], cv::Mat(), points[0], descriptors[0], lapping); });
        std::thread second([&] { right(images[1], cv::Mat(), points[1], descriptors[1], lapping); });
        first.join(), second.join();
    }
    Frame frame = {&left, &right, cv::Mat(cv::Mat::eye(3, 3, CV_32F) * 400), 40, {}, {}};
    frame.ComputeStereoMatches();
    Frame lost_right = frame, lost_left = frame;
    right(cv::Mat(), cv::Mat(), points[1], descriptors[1], none);
    lost_right.ComputeStereoMatches();
    right(images[1], cv::Mat(), points[1], descriptors[1], lapping);
    const int for_empty = left(cv::Mat(), cv::Mat(), points[0], descriptors[0], none);
    lost_left.ComputeStereoMatches();

    std::vector<float> fields;
    for (const cv::KeyPoint &p : points[0])
        fields.insert(fields.end(), {p.pt.x, p.pt.y, p.angle, p.response, p.size, float(p.octave), float(p.class_id)});
    std::cout.precision(17);
    std::cout << "{";
    Print("points", fields), Print("descriptors", descriptors[0]), Print("level_2", left.mvImagePyramid[2]);
    Print("u_right", frame.mvuRight), Print("depth", frame.mvDepth);
    Print("lost_right", lost_right.mvDepth), Print("lost_left", lost_left.mvDepth);
    Print("scales", left.GetScaleFactors()), Print("inverse_scales", left.GetInverseScaleFactors());
    Print("variances", left.GetScaleSigmaSquares()), Print("inverse_variances", left.GetInverseScaleSigmaSquares());
    Print("settings", std::vector<float>{float(left.GetLevels()), left.GetScaleFactor()});
    Print("counts", std::vector<int>{outside, for_empty, int(left.mvImagePyramid.size()), left.mvImagePyramid[7].rows});
    const int for_blank = left(cv::Mat::zeros(90, 90, CV_8U), cv::Mat(), points[0], descriptors[0], none);
    Print("blank", std::vector<int>{for_blank, int(points[0].size()), descriptors[0].empty()});
    senseline_transport no_memory = {};
    no_memory.pixels_per_clock = 8, no_memory.most_packet_bytes = SIZE_MAX;
    no_memory.acquire = [](void *, size_t) -> void * { return nullptr; };
    ORB_SLAM3::ORBextractor::UseTransport(&no_memory);
    int on_core = Throws([] { ORB_SLAM3::ORBextractor(500, 1.2f, 8, 20, 7); });
    no_memory.send = [](void *, const senseline_command *) { return -1; };
    no_memory.receive = [](void *) -> ptrdiff_t { return -1; };
    no_memory.reset = [](void *) { return 0; };
    no_memory.release = [](void *) {};
    ORB_SLAM3::ORBextractor remote(500, 1.2f, 8, 20, 7);
    ORB_SLAM3::ORBextractor::UseTransport(nullptr);
    on_core += Throws([&] { remote(images[0], cv::Mat(), points[0], descriptors[0], none); });
    Print("refused_by_transports", std::vector<int>{on_core});
    std::cout << "\"refusals\": "
              << Throws([] { ORB_SLAM3::ORBextractor(500, 1, 8, 20, 7); }) +
                     Throws([&] { left(cv::Mat::zeros(90, 90, CV_8UC3), cv::Mat(), points[0], descriptors[0], none); }) +
                     Throws([&] { frame.ComputeStereoMatches(); })
              << "}";
}
