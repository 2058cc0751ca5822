// An extractor that is given one of its own levels, as the image or the mask, finds what another extractor does.

#include <senseline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 400, HEIGHT = 300 };
static uint8_t scene[WIDTH * HEIGHT];

static int agrees(float scale_factor, int octave, int as_mask, int upwards, int keep) {
    senseline_orb *orb = senseline_orb_create(500, scale_factor, 4, 20, 7);
    senseline_orb *other = senseline_orb_create(500, scale_factor, 4, 20, 7);
    senseline_features found, wanted;
    senseline_image level;
    senseline_orb_keep_pyramid(orb, 1);
    senseline_orb_extract(orb, scene, WIDTH, HEIGHT, WIDTH, &found);
    if (senseline_orb_level(orb, octave, &level)) exit(1);
    senseline_orb_keep_pyramid(orb, keep);
    if (upwards) level.pixels += (level.height - 1) * level.stride, level.stride = -level.stride;

    const uint8_t *pixels = as_mask ? scene : level.pixels, *mask = as_mask ? level.pixels : NULL;
    ptrdiff_t stride = as_mask ? WIDTH : level.stride;
    int count = senseline_orb_extract_masked(other, pixels, level.width, level.height, stride, mask, level.stride,
                                             &wanted);
    int same = count > 0 &&
               count == senseline_orb_extract_masked(orb, pixels, level.width, level.height, stride, mask,
                                                     level.stride, &found) &&
               !memcmp(found.xy, wanted.xy, 8 * count) && !memcmp(found.descriptors, wanted.descriptors, 32 * count);
    senseline_orb_destroy(orb), senseline_orb_destroy(other);
    return same;
}

int main(void) {
    for (int at = 0; at < WIDTH * HEIGHT; at++) scene[at] = at % WIDTH / 40 % 3 ? rand() : 0;
    const float scale_factors[] = {1.02f, 1.2f, 1.5f};
    for (int scale = 0; scale < 3; scale++)
        for (int octave = 0; octave < 4; octave++)
            for (int way = 0; way < 8; way++)
                if (!agrees(scale_factors[scale], octave, way & 1, way & 2, way & 4))
                    printf("scale factor %g, octave %d, way %d\n", scale_factors[scale], octave, way);
    return 0;
}
