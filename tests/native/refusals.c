// Each bad argument gives its own error and a message, and leaves the handle usable.

#include <limits.h>
#include <math.h>
#include <senseline.h>
#include <stdio.h>
#include <string.h>

static int failures;

static void expect(int found, int wanted, const char *word, const char *call) {
    if (found == wanted && strstr(senseline_error_message(found), word)) return;
    printf("%s gave %d: %s\n", call, found, senseline_error_message(found));
    failures++;
}
#define REFUSED(call, error, word) expect(call, SENSELINE_ERROR_##error, word, #call)
#define GIVES(call, value) expect(call, value, "no error", #call)
#define NOT_MADE(error, word, ...) \
    REFUSED(senseline_orb_check(__VA_ARGS__), error, word), GIVES(!senseline_orb_create(__VA_ARGS__), 1)

int main(void) {
    NOT_MADE(N_FEATURES, "n_features", 0, 1.2f, 8, 20, 7);
    NOT_MADE(SCALE_FACTOR, "scale_factor", 1000, 1, 8, 20, 7);
    NOT_MADE(SCALE_FACTOR, "at most 16", 1000, NAN, 8, 20, 7);
    NOT_MADE(N_LEVELS, "1 to 64", 1000, 1.2f, 65, 20, 7);
    NOT_MADE(N_LEVELS, "n_levels", 1000, 1.2f, 0, 20, 7);
    NOT_MADE(THRESHOLD, "threshold", 1000, 1.2f, 8, 256, 7);
    NOT_MADE(THRESHOLD, "threshold", 1000, 1.2f, 8, 20, -1);

    static uint8_t pixels[100 * 100];
    senseline_orb *orb = senseline_orb_create(INT_MAX, 1.2f, 64, 20, 7), *other = senseline_orb_create(9, 2, 1, 0, 0);
    senseline_features features;
    senseline_image level;
    senseline_depths depths;
    REFUSED(senseline_orb_extract(NULL, pixels, 100, 100, 100, &features), NULL, "NULL");
    REFUSED(senseline_orb_extract(orb, NULL, 100, 100, 100, &features), NULL, "NULL");
    REFUSED(senseline_orb_extract(orb, pixels, 100, 100, 100, NULL), NULL, "NULL");
    REFUSED(senseline_orb_extract(orb, pixels, 0, 100, 100, &features), SIZE, "65535");
    REFUSED(senseline_orb_extract(orb, pixels, 100, INT_MIN, 100, &features), SIZE, "side");
    REFUSED(senseline_orb_extract(orb, pixels, 65536, 1, 65536, &features), SIZE, "side");
    REFUSED(senseline_orb_extract(orb, pixels, 65535, 65535, 65535, &features), SIZE, "160000000");
    REFUSED(senseline_orb_extract(orb, pixels, 100, 100, 99, &features), STRIDE, "stride");
    REFUSED(senseline_orb_extract(orb, pixels, 100, 100, PTRDIFF_MIN, &features), STRIDE, "stride");
    REFUSED(senseline_orb_extract_masked(orb, pixels, 100, 100, 100, pixels, 0, &features), STRIDE, "stride");
    REFUSED(senseline_orb_set_lapping_area(orb, 5, 4), LAPPING_AREA, "lapping");
    REFUSED(senseline_orb_set_lapping_area(NULL, 0, 0), NULL, "NULL");
    REFUSED(senseline_orb_keep_pyramid(NULL, 1), NULL, "NULL");
    REFUSED(senseline_orb_levels(orb), NO_FRAME, "no frame");
    REFUSED(senseline_orb_outside_lapping_area(NULL), NULL, "NULL");
    GIVES(senseline_orb_extract(orb, pixels, 100, 100, 100, &features), 0);
    REFUSED(senseline_orb_level(orb, 0, &level), NO_PYRAMID, "keep_pyramid");
    senseline_orb_keep_pyramid(orb, 1), senseline_orb_keep_pyramid(other, 1);
    REFUSED(senseline_orb_level(orb, 0, &level), NO_FRAME, "no frame");
    GIVES(senseline_orb_extract(orb, pixels, 100, 100, 100, &features), 0);
    GIVES(senseline_orb_levels(orb), 3);
    REFUSED(senseline_orb_level(orb, 3, &level), OCTAVE, "octave");
    REFUSED(senseline_orb_level(orb, -1, &level), OCTAVE, "octave");
    REFUSED(senseline_orb_level(orb, 0, NULL), NULL, "NULL");
    REFUSED(senseline_stereo_match(orb, other, 40, 400, &depths), NO_FRAME, "no frame");
    GIVES(senseline_orb_extract(other, pixels, 100, 100, 100, &features), 0);
    REFUSED(senseline_stereo_match(orb, other, 40, 400, &depths), PAIR, "same settings");
    REFUSED(senseline_stereo_match(orb, NULL, 40, 400, &depths), NULL, "NULL");
    REFUSED(senseline_stereo_match(orb, orb, NAN, 400, &depths), CAMERA, "bf");
    REFUSED(senseline_stereo_match(orb, orb, 40, 0, &depths), CAMERA, "fx");
    GIVES(senseline_stereo_match(orb, orb, 40, 400, &depths), 0);

    senseline_matcher *matcher = senseline_matcher_create();
    senseline_matches matches;
    REFUSED(senseline_match(NULL, pixels, 1, pixels, 1, 0.8, 1, 256, &matches), NULL, "NULL");
    REFUSED(senseline_match(matcher, pixels, 1, NULL, 1, 0.8, 1, 256, &matches), NULL, "NULL");
    REFUSED(senseline_match(matcher, pixels, -1, pixels, 1, 0.8, 1, 256, &matches), ROWS, "rows");
    REFUSED(senseline_match(matcher, pixels, 1, pixels, 8000001, 0.8, 1, 256, &matches), ROWS, "8000000");
    REFUSED(senseline_match(matcher, pixels, 1, pixels, 1, NAN, 1, 256, &matches), RATIO, "ratio");
    REFUSED(senseline_match(matcher, pixels, 1, pixels, 1, 0.8, 1, 257, &matches), DISTANCE, "max_distance");
    GIVES(senseline_match(matcher, NULL, 0, pixels, 3, 0.8, 1, 256, &matches), 0);
    GIVES(senseline_match(matcher, pixels, 3, NULL, 0, 0.8, 1, 256, &matches), 0);
    GIVES(senseline_match(matcher, pixels + 1, 3, pixels + 3, 1, 0.8, 1, 256, &matches), 1);

    senseline_orb_destroy(orb), senseline_orb_destroy(other), senseline_orb_destroy(NULL);
    senseline_matcher_destroy(matcher), senseline_matcher_destroy(NULL);
    return failures;
}
