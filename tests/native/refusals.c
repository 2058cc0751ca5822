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

static void of_resampling(void) {
    static const float map[6];
    static const uint8_t pixels[20];
    senseline_remapping *maps = NULL;
    senseline_image found;
    REFUSED(senseline_remap_create(5, 4, NULL, map, 3, 2, &maps), NULL, "NULL");
    REFUSED(senseline_remap_create(5, 4, map, map, 3, 2, NULL), NULL, "NULL");
    REFUSED(senseline_remap_create(0, 4, map, map, 3, 2, &maps), SIZE, "side");
    REFUSED(senseline_remap_create(5, 4, map, map, 65535, 65535, &maps), SIZE, "160000000");
    GIVES(!maps, 1);
    GIVES(senseline_remap_create(5, 4, map, map, 3, 2, &maps), 0);
    REFUSED(senseline_remap(NULL, pixels, 5, 4, 5, &found), NULL, "NULL");
    REFUSED(senseline_remap(maps, pixels, 4, 5, 5, &found), OTHER_SIZE, "another size");
    REFUSED(senseline_remap(maps, pixels, 5, 4, 4, &found), STRIDE, "stride");
    GIVES(senseline_remap(maps, pixels, 5, 4, 5, &found), 0);
    senseline_remap_destroy(maps), senseline_remap_destroy(NULL);
}

static void of_poses(void) {
    const double values[] = {1, 2, 3}, negative[] = {-1};
    double pose[16] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}, scaled[16] = {2};
    uint8_t flag;
    senseline_refiner *refiner = senseline_refiner_create();
#define REFINE(fx, guess, ...)                                                                               \
    senseline_refine_pose(refiner, &(senseline_observations){__VA_ARGS__}, &(senseline_camera){fx, 9, 0, 0, 0}, \
                          guess, pose, &flag)
    REFUSED(REFINE(9, NULL, 1, values, values, NULL, NULL), NULL, "NULL");
    REFUSED(REFINE(9, pose, 1, values, NULL, NULL, NULL), NULL, "NULL");
    REFUSED(REFINE(9, pose, -1, values, values, NULL, NULL), OBSERVATIONS, "8000000");
    REFUSED(REFINE(NAN, pose, 1, values, values, NULL, NULL), PINHOLE, "finite");
    REFUSED(REFINE(9, pose, 1, values, values, values, NULL), PINHOLE, "bf");
    REFUSED(REFINE(9, scaled, 1, values, values, NULL, NULL), GUESS, "rotation");
    REFUSED(REFINE(9, pose, 1, values, values, NULL, negative), WEIGHT, "negative");
    GIVES(REFINE(9, pose, 1, values, values, negative, values), 0);
    GIVES(REFINE(9, pose, 0, NULL, NULL, NULL, NULL), 0);
    const senseline_observations mono = {1, values, values, negative, NULL};
    GIVES(senseline_refine_pose(refiner, &mono, &(senseline_camera){9, 9, 0, 0, NAN}, pose, pose, &flag), 0);
    senseline_refiner_destroy(refiner), senseline_refiner_destroy(NULL);
}

static void of_vocabularies(void) {
    static const uint8_t row[SENSELINE_DESCRIPTOR_BYTES];
    senseline_vocabulary *vocabulary = NULL;
    int32_t word, group;
    double weight;
    REFUSED(senseline_vocabulary_load(NULL, &vocabulary), NULL, "NULL");
    REFUSED(senseline_vocabulary_load("none.txt", &vocabulary), FILE, "opened");
    REFUSED(senseline_vocabulary_load("/dev/null", &vocabulary), VOCABULARY, "DBoW2");
    GIVES(!vocabulary, 1);
    GIVES(senseline_vocabulary_load("words.txt", &vocabulary), 9);
    REFUSED(senseline_vocabulary_transform(NULL, row, 1, 4, &word, &weight, &group), NULL, "NULL");
    REFUSED(senseline_vocabulary_transform(vocabulary, row, 1, 4, &word, &weight, NULL), NULL, "NULL");
    REFUSED(senseline_vocabulary_transform(vocabulary, row, -1, 4, &word, &weight, &group), ROWS, "rows");
    REFUSED(senseline_vocabulary_transform(vocabulary, row, 1, -1, &word, &weight, &group), LEVELS_UP, "levels_up");
    GIVES(senseline_vocabulary_transform(vocabulary, NULL, 0, 4, NULL, NULL, NULL), 0);
    GIVES(senseline_vocabulary_transform(vocabulary, row, 1, INT_MAX, &word, &weight, &group), 1);
    const senseline_bag bag = {1, &word, &weight}, lacking = {1, &word, NULL};
    REFUSED(senseline_vocabulary_score(vocabulary, &bag, &lacking, &weight), NULL, "NULL");
    REFUSED(senseline_vocabulary_score(vocabulary, &bag, &bag, NULL), NULL, "NULL");
    senseline_vocabulary_destroy(vocabulary), senseline_vocabulary_destroy(NULL);
}

int main(void) {
    of_resampling(), of_poses(), of_vocabularies();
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
