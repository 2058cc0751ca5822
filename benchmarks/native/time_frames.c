// Time the C library on one image. This needs no Python, so it can be copied to a board.
//
//     cc -O2 time_frames.c -I DIR/include DIR/lib/libsenseline.a -lm -o time_frames
//     ./time_frames image.pgm [FRAMES [FEATURES]]

#include <senseline.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int fail(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    return 1;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    int frames = argc > 2 ? atoi(argv[2]) : 200, features = argc > 3 ? atoi(argv[3]) : 1000, width, height;
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
    if (!file || frames < 1) return fail("usage: time_frames image.pgm [FRAMES [FEATURES]]");
    if (fscanf(file, "P5 %5d %5d 255%*c", &width, &height) != 2 || width < 1 || height < 1)
        return fail("the image must be an 8-bit binary PGM without comments");
    uint8_t *pixels = calloc(height, width);
    double *times = calloc(frames, sizeof *times);
    if (!pixels || !times) return fail("out of memory");
    if (fread(pixels, width, height, file) != (size_t)height) return fail("the image is cut off");

    senseline_orb *orb = senseline_orb_create(features, 1.2f, 8, 20, 7);
    if (!orb) return fail(senseline_error_message(senseline_orb_check(features, 1.2f, 8, 20, 7)));
    senseline_features found;
    int count = 0;
    for (int frame = 0; frame < frames; frame++) {
        double start = milliseconds();
        count = senseline_orb_extract(orb, pixels, width, height, width, &found);
        if (count < 0) return fail(senseline_error_message(count));
        times[frame] = milliseconds() - start;
    }
    qsort(times, frames, sizeof *times, ascending);
    printf("%d features in %.3f ms, with %s\n", count, times[frames / 2], senseline_target());
    senseline_orb_destroy(orb);
    return 0;
}
