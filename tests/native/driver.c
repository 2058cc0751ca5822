// Runs jobs from standard input through the C library, and writes the results raw. test_library.py has the format.

#include <pthread.h>

#include "support.h"

#ifdef ON_CORE
const senseline_transport *test_transport(void);
#else
#define test_transport() NULL
#endif

typedef struct {
    int width, height, stride, masked, at_end, first_x, last_x, keep;
} job;

typedef struct {
    senseline_orb *orb;
    job job;
    const uint8_t *pixels, *mask;
    senseline_features found;
    int count;
} side;

static const uint8_t *get_image(job job) {
    size_t span = (size_t)abs(job.stride) * (job.height - 1);
    uint8_t *first = fenced(span + job.width, job.at_end) + (job.stride < 0 ? span : 0);
    for (int y = 0; y < job.height; y++) get(first + (ptrdiff_t)y * job.stride, job.width);
    return first;
}

static void *extract(void *argument) {
    side *s = argument;
    job j = s->job;
    s->count = s->mask ? senseline_orb_extract_masked(s->orb, s->pixels, j.width, j.height, j.stride, s->mask,
                                                      j.stride, &s->found)
                       : senseline_orb_extract(s->orb, s->pixels, j.width, j.height, j.stride, &s->found);
    return NULL;
}

static void extract_both(side *sides) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) REQUIRE(!pthread_create(&threads[i], NULL, extract, &sides[i]));
    for (int i = 0; i < 2; i++) REQUIRE(!pthread_join(threads[i], NULL));
    for (int i = 0; i < 2; i++)
        if (sides[i].count < 0) fputs(senseline_error_message(sides[i].count), stderr), exit(1);
}

static void put_features(side s) {
    put_int(s.count);
    put(s.found.xy, 8 * s.count), put(s.found.angle, 4 * s.count), put(s.found.response, 4 * s.count);
    put(s.found.size, 4 * s.count), put(s.found.octave, 4 * s.count), put(s.found.descriptors, 32 * s.count);
    put_int(senseline_orb_outside_lapping_area(s.orb));
}

static void put_pyramid_and_depths(side *sides) {
    put_int(senseline_orb_levels(sides[0].orb));
    senseline_image level;
    for (int octave = 0; !senseline_orb_level(sides[0].orb, octave, &level); octave++) {
        put_int(level.height), put_int(level.width);
        for (int y = 0; y < level.height; y++) put(level.pixels + y * level.stride, level.width);
    }
    senseline_depths depths;
    put_int(senseline_stereo_match(sides[0].orb, sides[1].orb, 47.9f, 435.2f, &depths));
    put(depths.u_right, 4 * sides[0].count), put(depths.depth, 4 * sides[0].count);
}

static void put_matches(senseline_matcher *matcher, side *sides, double ratio, int cross_check, int most) {
    uint8_t *rows[2];
    for (int i = 0; i < 2; i++)
        rows[i] = memcpy(fenced(32 * sides[i].count, sides[i].job.at_end), sides[i].found.descriptors,
                         32 * sides[i].count);
    senseline_matches matches;
    int count =
        senseline_match(matcher, rows[0], sides[0].count, rows[1], sides[1].count, ratio, cross_check, most, &matches);
    REQUIRE(count >= 0);
    put_int(count), put(matches.pairs, 8 * count), put(matches.distance, 4 * count);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 6);
    fprintf(stderr, "%s\n", senseline_target());
    senseline_matcher *matcher = senseline_matcher_create();
    side sides[2];
    for (int i = 0; i < 2; i++)
        sides[i].orb = senseline_orb_create_on(test_transport(), atoi(argv[1]), atof(argv[2]), atoi(argv[3]),
                                               atoi(argv[4]), atoi(argv[5]));
    for (job job; fread(&job, sizeof job, 1, stdin);) {
        for (side *s = sides; s < sides + 2; s++) {
            s->job = job, s->pixels = get_image(job), s->mask = job.masked ? get_image(job) : NULL;
            REQUIRE(!senseline_orb_set_lapping_area(s->orb, job.first_x, job.last_x));
            REQUIRE(!senseline_orb_keep_pyramid(s->orb, job.keep));
        }
        extract_both(sides);
        int before = allocations;
        if (!getenv("ONCE")) extract_both(sides);
        put_features(sides[0]), put_features(sides[1]);
        if (job.keep) put_pyramid_and_depths(sides);
        REQUIRE(allocations == before);
        put_matches(matcher, sides, 0.8, 1, 256), put_matches(matcher, sides, 0, 0, 40);
    }
    senseline_orb_destroy(sides[0].orb), senseline_orb_destroy(sides[1].orb), senseline_matcher_destroy(matcher);
    return 0;
}
