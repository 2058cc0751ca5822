// Runs jobs of resampling, pose refinement and vocabularies from standard input, and writes the results raw.
// test_library.py has the format, and the arguments are the files of the vocabularies.

#include "support.h"

enum { REMAP, REFINE, WORDS };

static int get_int(void) {
    int value;
    get(&value, sizeof value);
    return value;
}

static void *get_array(size_t bytes) {
    void *array = fenced(bytes, 1);
    get(array, bytes);
    return array;
}

static void remap(void) {
    int width = get_int(), height = get_int(), columns = get_int(), rows = get_int(), stride = get_int();
    // The maps have room after them, since QEMU 7 faults on the lanes that a masked load leaves out.
    float *x = (float *)fenced(4 * columns * rows + 256, 1), *y = (float *)fenced(4 * columns * rows + 256, 1);
    get(x, 4 * columns * rows), get(y, 4 * columns * rows);
    size_t span = (size_t)abs(stride) * (height - 1);
    uint8_t *pixels = fenced(span + width, 1) + (stride < 0 ? span : 0);
    for (ptrdiff_t row = 0; row < height; row++) get(pixels + row * stride, width);

    senseline_remapping *maps;
    senseline_image found;
    REQUIRE(!senseline_remap_create(width, height, x, y, columns, rows, &maps));
    int before = allocations;
    REQUIRE(!senseline_remap(maps, pixels, width, height, stride, &found));
    REQUIRE(found.width == columns && found.height == rows && found.stride == columns);
    put(found.pixels, columns * rows);
    if (!senseline_remap(maps, found.pixels, columns, rows, found.stride, &found)) put(found.pixels, columns * rows);
    REQUIRE(allocations == before);
    senseline_remap_destroy(maps);
}

static void refine(senseline_refiner *refiner) {
    senseline_observations seen = {.count = get_int()};
    int has_u_right = get_int(), has_weight = get_int();
    const senseline_camera *camera = get_array(sizeof *camera);
    double *pose = get_array(16 * 8);
    seen.points = get_array(24 * seen.count);
    seen.xy = get_array(16 * seen.count);
    if (has_u_right) seen.u_right = get_array(8 * seen.count);
    if (has_weight) seen.weight = get_array(8 * seen.count);
    uint8_t *inliers = fenced(seen.count, 1);
    put_int(senseline_refine_pose(refiner, &seen, camera, pose, pose, inliers));
    put(pose, 16 * 8), put(inliers, seen.count);
}

static void words(char **paths) {
    int sets = get_int(), rows[8];
    const uint8_t *descriptors[8];
    for (int set = 0; set < sets; set++) rows[set] = get_int(), descriptors[set] = get_array(32 * rows[set]);
    for (; *paths; paths++) {
        senseline_vocabulary *vocabulary = NULL;
        senseline_bag first = {0, NULL, NULL};
        put_int(senseline_vocabulary_load(*paths, &vocabulary));
        for (int set = 0; vocabulary && set < sets; set++) {
            int32_t *words = (int32_t *)fenced(4 * rows[set], 1), *groups = (int32_t *)fenced(4 * rows[set], 1);
            double *weights = (double *)fenced(8 * rows[set], 1), score;
            int count = senseline_vocabulary_transform(vocabulary, descriptors[set], rows[set], 2, words, weights, groups);
            put_int(count), put(words, 4 * count), put(weights, 8 * count), put(groups, 4 * rows[set]);
            const senseline_bag bag = {count, words, weights};
            first = set ? first : bag;
            int error = senseline_vocabulary_score(vocabulary, &first, &bag, &score);
            put_int(error), put(&score, error ? 0 : 8);
        }
        senseline_vocabulary_destroy(vocabulary);
    }
}

int main(int count, char **arguments) {
    (void)count;
    senseline_refiner *refiner = senseline_refiner_create();
    fprintf(stderr, "%s\n", senseline_target());
    for (int job; fread(&job, sizeof job, 1, stdin);) {
        if (job == REMAP) remap();
        if (job == REFINE) refine(refiner);
        if (job == WORDS) words(arguments + 1);
    }
    senseline_refiner_destroy(refiner);
    return 0;
}
