// The matcher's handle. This checks arguments and owns memory, and the kernels do the rest.

#include <stdlib.h>

#include "kernels.h"

struct senseline_matcher {
    const kernels *run;
    arena memory;
};

senseline_matcher *senseline_matcher_create(void) {
    const kernels *run = senseline_kernels();
    senseline_matcher *matcher = run ? malloc(sizeof *matcher) : NULL;
    if (matcher) *matcher = (senseline_matcher){.run = run};
    return matcher;
}

void senseline_matcher_destroy(senseline_matcher *matcher) {
    if (matcher) free(matcher->memory.memory);
    free(matcher);
}

int senseline_match(senseline_matcher *matcher, const uint8_t *a, int rows_a, const uint8_t *b, int rows_b,
                    double ratio, int cross_check, int max_distance, senseline_matches *out) {
    if (rows_a < 0 || rows_b < 0 || rows_a > MAX_DESCRIPTORS || rows_b > MAX_DESCRIPTORS)
        return SENSELINE_ERROR_ROWS;
    if (!matcher || !out || (rows_a && !a) || (rows_b && !b)) return SENSELINE_ERROR_NULL;
    if (!(ratio >= 0 && ratio <= 1)) return SENSELINE_ERROR_RATIO;
    if (max_distance < 0 || max_distance > 8 * SENSELINE_DESCRIPTOR_BYTES) return SENSELINE_ERROR_DISTANCE;
    // The counts differ from frame to frame, so the arena grows with room to spare.
    int64_t bytes = matcher->run->match_bytes(rows_a, rows_b);
    if (bytes > matcher->memory.bytes && !senseline_reserve(&matcher->memory, bytes + bytes / 2))
        return SENSELINE_ERROR_MEMORY;

    int64_t found[2];
    int64_t count =
        matcher->run->match(a, rows_a, b, rows_b, ratio, cross_check, max_distance, matcher->memory.start, found);
    *out = (senseline_matches){senseline_at(found[0]), senseline_at(found[1])};
    return (int)count;
}
