// The handle of pose refinement. This checks arguments and owns memory, and the kernels do the rest.

#include <stdlib.h>

#include "kernels.h"

struct senseline_refiner {
    const kernels *run;
    arena memory;
};

senseline_refiner *senseline_refiner_create(void) {
    const kernels *run = senseline_kernels();
    senseline_refiner *refiner = run ? malloc(sizeof *refiner) : NULL;
    if (refiner) *refiner = (senseline_refiner){.run = run};
    return refiner;
}

void senseline_refiner_destroy(senseline_refiner *refiner) {
    if (refiner) free(refiner->memory.memory);
    free(refiner);
}

static int has_stereo(const senseline_observations *seen) {
    for (int i = 0; seen->u_right && i < seen->count; i++)
        if (seen->u_right[i] >= 0) return 1;
    return 0;
}

int senseline_refine_pose(senseline_refiner *refiner, const senseline_observations *seen,
                          const senseline_camera *camera, const double guess[16], double pose[16],
                          uint8_t *inliers) {
    if (!refiner || !seen || !camera || !guess || !pose) return SENSELINE_ERROR_NULL;
    if (seen->count < 0 || seen->count > MAX_OBSERVATIONS) return SENSELINE_ERROR_OBSERVATIONS;
    if (seen->count && (!seen->points || !seen->xy || !inliers)) return SENSELINE_ERROR_NULL;
    const kernels *run = refiner->run;
    const int stereo = has_stereo(seen);
    const double bf = stereo ? camera->bf : 0;  // A tracker with one camera may never set it.
    if (!run->is_camera(camera->fx, camera->fy, camera->cx, camera->cy, bf) || (stereo && !bf))
        return SENSELINE_ERROR_PINHOLE;
    if (!run->is_rigid(guess)) return SENSELINE_ERROR_GUESS;
    for (int i = 0; seen->weight && i < seen->count; i++)
        if (seen->weight[i] < 0) return SENSELINE_ERROR_WEIGHT;
    // The counts differ from frame to frame, so the arena grows with room to spare.
    int64_t bytes = run->pose_bytes(seen->count);
    if (bytes > refiner->memory.bytes && !senseline_reserve(&refiner->memory, bytes + bytes / 2))
        return SENSELINE_ERROR_MEMORY;

    const double numbers[] = {camera->fx, camera->fy, camera->cx, camera->cy, bf};
    return (int)run->refine_pose(seen->count, seen->points, seen->xy, seen->u_right, !!seen->u_right, seen->weight,
                                 !!seen->weight, guess, numbers, senseline_at(refiner->memory.start), pose, inliers);
}
