// The handle of prepared maps. This checks arguments and owns memory, and the kernels do the rest.

#include <stdlib.h>
#include <string.h>

#include "kernels.h"

struct senseline_remapping {
    const kernels *run;
    int width, height, columns, rows;  // These are the image's, and then the maps'.
    uint8_t *copy, *out;
    int64_t copy_width, copy_height, strays;
    int64_t addresses[16];  // This has room for the addresses of the arena's arrays.
    arena memory;
};

int senseline_remap_create(int width, int height, const float *map_x, const float *map_y, int map_width,
                           int map_height, senseline_remapping **out) {
    if (!map_x || !map_y || !out) return SENSELINE_ERROR_NULL;
    if (!senseline_is_size(width, height) || !senseline_is_size(map_width, map_height)) return SENSELINE_ERROR_SIZE;
    const kernels *run = senseline_kernels();
    if (!run) return SENSELINE_ERROR_PROCESSOR;
    senseline_remapping *made = malloc(sizeof *made);
    if (!made) return SENSELINE_ERROR_MEMORY;
    *made = (senseline_remapping){
        .run = run, .width = width, .height = height, .columns = map_width, .rows = map_height};

    int64_t found[4];
    int64_t bytes = run->lay_out_remap(made->addresses, width, height, map_width, map_height, 0, found);
    if (!senseline_reserve(&made->memory, bytes)) {
        free(made);
        return SENSELINE_ERROR_MEMORY;
    }
    run->lay_out_remap(made->addresses, width, height, map_width, map_height, made->memory.start, found);
    made->copy = senseline_at(found[0]), made->out = senseline_at(found[1]);
    made->copy_width = found[2], made->copy_height = found[3];
    if (found[2] != width || found[3] != height) memset(made->copy, 0, found[2] * found[3]);
    made->strays = run->prepare_remap(made->addresses, found[2], found[3], map_x, map_y, map_width, map_height);
    *out = made;
    return 0;
}

void senseline_remap_destroy(senseline_remapping *maps) {
    if (maps) free(maps->memory.memory);
    free(maps);
}

int senseline_remap(senseline_remapping *maps, const uint8_t *pixels, int width, int height, ptrdiff_t stride,
                    senseline_image *out) {
    if (!maps || !pixels || !out) return SENSELINE_ERROR_NULL;
    if (width != maps->width || height != maps->height) return SENSELINE_ERROR_OTHER_SIZE;
    if (!senseline_spans(stride, width)) return SENSELINE_ERROR_STRIDE;
    int is_ready = stride == width && width == maps->copy_width && height == maps->copy_height;
    if (!is_ready || senseline_holds(&maps->memory, pixels)) {
        for (ptrdiff_t y = 0; y < height; y++) memcpy(maps->copy + y * maps->copy_width, pixels + y * stride, width);
        pixels = maps->copy;
    }
    maps->run->remap(maps->addresses, pixels, maps->copy_width, maps->copy_height, maps->columns, maps->rows,
                     maps->strays);
    *out = (senseline_image){maps->out, maps->columns, maps->rows, maps->columns};
    return 0;
}
