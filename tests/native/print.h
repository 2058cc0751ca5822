// Prints numbers as a member of a JSON object.

#include <iostream>
#include <opencv2/core.hpp>

static void Print(const char *name, cv::InputArray values) {
    cv::Mat numbers;
    if (!values.empty()) values.getMat().convertTo(numbers, CV_64F);
    std::cout << '"' << name << "\": [";
    for (size_t i = 0; i < numbers.total(); i++) std::cout << (i ? "," : "") << numbers.ptr<double>()[i];
    std::cout << "],\n";
}
