// What the library's C sources share: the compiled entries, and the memory that handles give them.

#include "senseline.h"

#define INTERNAL __attribute__((visibility("hidden")))

// These are the entries of the Python files beside this folder, which explain them.
#define ENTRIES(X, variant)                                                                                   \
    X(variant, lay_out_head, (int64_t *head, int64_t start))                                                  \
    X(variant, configure, (int64_t *head, int64_t n_features, double scale_factor, int64_t n_levels,          \
                           int64_t threshold, int64_t min_threshold))                                         \
    X(variant, lay_out_arena, (int64_t *head, int64_t width, int64_t height, int64_t keep, int64_t start))    \
    X(variant, extract, (int64_t *head, const uint8_t *pixels, int64_t stride, const uint8_t *mask,           \
                         int64_t mask_stride, int64_t last_x))                                                \
    X(variant, lay_out_packets, (int64_t *head, int64_t lanes, int64_t *longest))                             \
    X(variant, drive, (int64_t *head, int64_t step, int64_t number, const uint8_t *pixels, int64_t stride,    \
                       const uint8_t *mask, int64_t mask_stride, int64_t last_x, uint8_t *shared,             \
                       int64_t *out))                                                                         \
    X(variant, publish, (int64_t *head, int64_t first_x, int64_t last_x, int64_t *out))                       \
    X(variant, find_level, (const int64_t *head, int64_t octave, int64_t *out))                               \
    X(variant, find_depths, (int64_t *left, const int64_t *right, double bf, double fx, int64_t *out))        \
    X(variant, match_bytes, (int64_t rows_a, int64_t rows_b))                                                 \
    X(variant, match, (const uint8_t *a, int64_t rows_a, const uint8_t *b, int64_t rows_b, double ratio,      \
                       int64_t cross_check, int64_t max_distance, int64_t start, int64_t *out))               \
    X(variant, lay_out_remap, (int64_t *arena, int64_t width, int64_t height, int64_t columns, int64_t rows,  \
                               int64_t start, int64_t *out))                                                  \
    X(variant, prepare_remap, (int64_t *arena, int64_t width, int64_t height, const float *map_x,             \
                               const float *map_y, int64_t columns, int64_t rows))                            \
    X(variant, remap, (int64_t *arena, const uint8_t *pixels, int64_t width, int64_t height, int64_t columns, \
                       int64_t rows, int64_t strays))                                                         \
    X(variant, pose_bytes, (int64_t count))                                                                   \
    X(variant, is_camera, (double fx, double fy, double cx, double cy, double bf))                            \
    X(variant, is_rigid, (const double *guess))                                                               \
    X(variant, refine_pose, (int64_t count, const double *points, const double *xy, const double *u_right,    \
                             int64_t has_u_right, const double *weight, int64_t has_weight,                   \
                             const double *guess, const double *camera, double *groups, double *pose,         \
                             uint8_t *inliers))                                                               \
    X(variant, plan_vocabulary, (int64_t *head, const uint8_t *data, int64_t length, int64_t size))           \
    X(variant, read_nodes, (const int64_t *head, const uint8_t *data, int64_t size, int64_t start,            \
                            int64_t *out))                                                                    \
    X(variant, lay_out_tree, (int64_t *tree, int64_t count, int64_t start))                                   \
    X(variant, link_tree, (const int64_t *head, int64_t start, int64_t count, const int64_t *tree))           \
    X(variant, bag_bytes, (int64_t rows))                                                                     \
    X(variant, make_bag, (const int64_t *head, const int64_t *tree, const uint8_t *descriptors, int64_t rows, \
                          int64_t levels_up, int64_t *keys, int32_t *words, double *weights, int32_t *groups))\
    X(variant, score_bags, (const int64_t *head, const int32_t *words, const double *weights, int64_t count,  \
                            const int32_t *others, const double *other_weights, int64_t other_count,          \
                            double *out))

#define MEMBER(variant, entry, parameters) int64_t(*entry) parameters;

typedef struct {
    const char *target;
    ENTRIES(MEMBER, )
} kernels;

// Returns the kernels for this processor, or NULL if it can run none.
INTERNAL const kernels *senseline_kernels(void);

typedef struct {
    const uint8_t *pixels, *mask;
    int64_t stride, mask_stride, last_x;
} frame;

// Finds a frame's features on the core, with the plan in `head`. Returns 0 or an error.
INTERNAL int senseline_drive(const kernels *run, int64_t *head, const senseline_transport *transport, const frame *image);

// The kernels give addresses as 64-bit numbers, whatever a pointer's size.
static inline void *senseline_at(int64_t address) { return (void *)(uintptr_t)address; }

typedef struct {
    void *memory;
    int64_t start, bytes;  // The start is the first address in the memory that begins a cache line.
} arena;

// Makes an arena hold at least that many bytes, and returns whether it does. Growing loses its contents.
INTERNAL int senseline_reserve(arena *room, int64_t bytes);

static inline int senseline_holds(const arena *room, const void *address) {
    return (uintptr_t)address - (uintptr_t)room->start < (uintptr_t)room->bytes;
}

static inline int senseline_is_size(int width, int height) {
    return width > 0 && height > 0 && width <= MAX_SIDE && height <= MAX_SIDE && (int64_t)width * height <= MAX_PIXELS;
}

static inline int senseline_spans(int64_t stride, int width) {
    const int64_t most = (int64_t)1 << 40;  // Under this, no row's address can overflow.
    return stride < 0 ? -most <= stride && stride <= -width : width <= stride && stride <= most;
}
