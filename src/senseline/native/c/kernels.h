// What the library's C sources share: the compiled entries, and the memory that handles give them.

#include "senseline.h"

#define INTERNAL __attribute__((visibility("hidden")))

// These are the entries of extraction.py and matching.py, which explain them.
#define ENTRIES(X, variant)                                                                                   \
    X(variant, lay_out_head, (int64_t *head, int64_t start))                                                  \
    X(variant, configure, (int64_t *head, int64_t n_features, double scale_factor, int64_t n_levels,          \
                           int64_t threshold, int64_t min_threshold))                                         \
    X(variant, lay_out_arena, (int64_t *head, int64_t width, int64_t height, int64_t keep, int64_t start))    \
    X(variant, extract, (int64_t *head, const uint8_t *pixels, int64_t stride, const uint8_t *mask,           \
                         int64_t mask_stride, int64_t first_x, int64_t last_x, int64_t *out))                 \
    X(variant, find_level, (const int64_t *head, int64_t octave, int64_t *out))                               \
    X(variant, find_depths, (int64_t *left, const int64_t *right, double bf, double fx, int64_t *out))        \
    X(variant, match_bytes, (int64_t rows_a, int64_t rows_b))                                                 \
    X(variant, match, (const uint8_t *a, int64_t rows_a, const uint8_t *b, int64_t rows_b, double ratio,      \
                       int64_t cross_check, int64_t max_distance, int64_t start, int64_t *out))

#define MEMBER(variant, entry, parameters) int64_t(*entry) parameters;

typedef struct {
    const char *target;
    ENTRIES(MEMBER, )
} kernels;

// Returns the kernels for this processor, or NULL if it can run none.
INTERNAL const kernels *senseline_kernels(void);

typedef struct {
    void *memory;
    int64_t start, bytes;  // The start is the first address in the memory that begins a cache line.
} arena;

// Makes an arena hold at least that many bytes, and returns whether it does. Growing loses its contents.
INTERNAL int senseline_reserve(arena *room, int64_t bytes);
