// The extractor's handle. This checks arguments and owns memory, and the kernels do the rest.

#include <stdlib.h>
#include <string.h>

#include "kernels.h"

struct senseline_orb {
    const kernels *run;
    int n_features, n_levels;
    float scale_factor;
    int first_x, last_x, keeps_pyramid;
    int width, height;  // These are the latest frame's, which the arena is planned for, or 0 with no frame.
    int outside;
    senseline_transport transport;  // With no `send`, the processor does the work.
    int64_t head[8];  // This has room for the addresses of the head's arrays.
    arena head_memory, memory;
    arena image_copy, mask_copy;  // These hold inputs that were levels of this extractor.
};

int senseline_orb_check(int n_features, float scale_factor, int n_levels, int threshold, int min_threshold) {
    if (n_features < 1) return SENSELINE_ERROR_N_FEATURES;
    if (!(scale_factor > 1 && scale_factor <= MAX_SCALE_FACTOR)) return SENSELINE_ERROR_SCALE_FACTOR;
    if (n_levels < 1 || n_levels > MAX_LEVELS) return SENSELINE_ERROR_N_LEVELS;
    if (threshold < 0 || threshold > 255 || min_threshold < 0 || min_threshold > 255)
        return SENSELINE_ERROR_THRESHOLD;
    return senseline_kernels() ? 0 : SENSELINE_ERROR_PROCESSOR;
}

senseline_orb *senseline_orb_create(int n_features, float scale_factor, int n_levels, int threshold,
                                    int min_threshold) {
    if (senseline_orb_check(n_features, scale_factor, n_levels, threshold, min_threshold)) return NULL;
    senseline_orb *orb = malloc(sizeof *orb);
    if (!orb) return NULL;
    *orb = (senseline_orb){
        .run = senseline_kernels(), .n_features = n_features, .n_levels = n_levels, .scale_factor = scale_factor};
    if (!senseline_reserve(&orb->head_memory, orb->run->lay_out_head(orb->head, 0))) {
        free(orb);
        return NULL;
    }
    orb->run->lay_out_head(orb->head, orb->head_memory.start);
    orb->run->configure(orb->head, n_features, scale_factor, n_levels, threshold, min_threshold);
    return orb;
}

senseline_orb *senseline_orb_create_on(const senseline_transport *transport, int n_features, float scale_factor,
                                       int n_levels, int threshold, int min_threshold) {
    if (transport && !(transport->acquire && transport->send && transport->receive && transport->reset &&
                       transport->release && (transport->pixels_per_clock == 4 || transport->pixels_per_clock == 8)))
        return NULL;
    senseline_orb *orb = senseline_orb_create(n_features, scale_factor, n_levels, threshold, min_threshold);
    if (orb && transport) orb->transport = *transport;
    return orb;
}

void senseline_orb_destroy(senseline_orb *orb) {
    if (!orb) return;
    free(orb->head_memory.memory);
    free(orb->memory.memory);
    free(orb->image_copy.memory);
    free(orb->mask_copy.memory);
    free(orb);
}

int senseline_orb_set_lapping_area(senseline_orb *orb, int first_x, int last_x) {
    if (!orb) return SENSELINE_ERROR_NULL;
    if (first_x < 0 || first_x > last_x) return SENSELINE_ERROR_LAPPING_AREA;
    orb->first_x = first_x;
    orb->last_x = last_x;
    return 0;
}

int senseline_orb_keep_pyramid(senseline_orb *orb, int keep) {
    if (!orb) return SENSELINE_ERROR_NULL;
    if (orb->keeps_pyramid != !!keep) orb->width = orb->height = 0;  // The arena needs another plan.
    orb->keeps_pyramid = !!keep;
    return 0;
}

// If an input lies in the arena, which the frame overwrites, moves it to `copy`. Returns 0 if memory is lacking.
static int move_out(const arena *memory, arena *copy, const uint8_t **pixels, ptrdiff_t *stride, int width,
                    int height) {
    if (!senseline_holds(memory, *pixels)) return 1;
    if (!senseline_reserve(copy, (int64_t)width * height)) return 0;
    uint8_t *rows = senseline_at(copy->start);
    for (ptrdiff_t y = 0; y < height; y++) memcpy(rows + y * width, *pixels + y * *stride, width);
    *pixels = rows;
    *stride = width;
    return 1;
}

static int plan(senseline_orb *orb, int width, int height) {
    orb->width = orb->height = 0;
    int64_t bytes = orb->run->lay_out_arena(orb->head, width, height, orb->keeps_pyramid, 0);
    if (!senseline_reserve(&orb->memory, bytes)) return 0;
    orb->run->lay_out_arena(orb->head, width, height, orb->keeps_pyramid, orb->memory.start);
    orb->width = width;
    orb->height = height;
    return 1;
}

int senseline_orb_extract_masked(senseline_orb *orb, const uint8_t *pixels, int width, int height,
                                 ptrdiff_t stride, const uint8_t *mask, ptrdiff_t mask_stride,
                                 senseline_features *out) {
    if (!orb || !pixels || !out) return SENSELINE_ERROR_NULL;
    if (!senseline_is_size(width, height)) return SENSELINE_ERROR_SIZE;
    if (!senseline_spans(stride, width) || (mask && !senseline_spans(mask_stride, width)))
        return SENSELINE_ERROR_STRIDE;
    if (!move_out(&orb->memory, &orb->image_copy, &pixels, &stride, width, height) ||
        !move_out(&orb->memory, &orb->mask_copy, &mask, &mask_stride, width, height))
        return SENSELINE_ERROR_MEMORY;
    if ((width != orb->width || height != orb->height) && !plan(orb, width, height)) return SENSELINE_ERROR_MEMORY;

    const frame image = {pixels, mask, stride, mask ? mask_stride : 0, orb->last_x};
    int error = orb->transport.send
                    ? senseline_drive(orb->run, orb->head, &orb->transport, &image)
                    : (int)orb->run->extract(orb->head, pixels, stride, mask, image.mask_stride, orb->last_x);
    if (error) {
        orb->width = orb->height = 0;  // The frame before may be overwritten in part.
        return error;
    }
    int64_t found[7], count = orb->run->publish(orb->head, orb->first_x, orb->last_x, found);
    *out = (senseline_features){senseline_at(found[0]), senseline_at(found[1]),   senseline_at(found[2]),
                                senseline_at(found[3]), senseline_at(found[4]), senseline_at(found[5])};
    orb->outside = (int)found[6];
    return (int)count;
}

int senseline_orb_extract(senseline_orb *orb, const uint8_t *pixels, int width, int height, ptrdiff_t stride,
                          senseline_features *out) {
    return senseline_orb_extract_masked(orb, pixels, width, height, stride, NULL, 0, out);
}

static int check_frame(const senseline_orb *orb) {
    return !orb ? SENSELINE_ERROR_NULL : !orb->width ? SENSELINE_ERROR_NO_FRAME : 0;
}

static int check_pyramid(const senseline_orb *orb) {
    return orb && !orb->keeps_pyramid ? SENSELINE_ERROR_NO_PYRAMID : check_frame(orb);
}

int senseline_orb_outside_lapping_area(const senseline_orb *orb) {
    return check_frame(orb) ? check_frame(orb) : orb->outside;
}

int senseline_orb_levels(const senseline_orb *orb) {
    return check_frame(orb) ? check_frame(orb) : (int)orb->run->find_level(orb->head, -1, NULL);
}

int senseline_orb_level(const senseline_orb *orb, int octave, senseline_image *out) {
    if (check_pyramid(orb)) return check_pyramid(orb);
    if (!out) return SENSELINE_ERROR_NULL;
    int64_t found[4];
    if (octave < 0 || octave >= orb->run->find_level(orb->head, octave, found)) return SENSELINE_ERROR_OCTAVE;
    *out = (senseline_image){senseline_at(found[0]), (int)found[2], (int)found[3], found[1]};
    return 0;
}

int senseline_stereo_match(senseline_orb *left, const senseline_orb *right, float bf, float fx,
                           senseline_depths *out) {
    if (check_pyramid(left)) return check_pyramid(left);
    if (check_pyramid(right)) return check_pyramid(right);
    if (!out) return SENSELINE_ERROR_NULL;
    // The left extractor's plan and scratch memory serve both, so all that shapes them must agree.
    if (left->run != right->run || left->width != right->width || left->height != right->height ||
        left->n_features != right->n_features || left->n_levels != right->n_levels ||
        left->scale_factor != right->scale_factor)
        return SENSELINE_ERROR_PAIR;
    if (!(bf >= LEAST_BF && bf <= MOST_BF && fx >= LEAST_FX && fx <= MOST_FX)) return SENSELINE_ERROR_CAMERA;
    int64_t found[2];
    int64_t count = left->run->find_depths(left->head, right->head, bf, fx, found);
    *out = (senseline_depths){senseline_at(found[0]), senseline_at(found[1])};
    return (int)count;
}
