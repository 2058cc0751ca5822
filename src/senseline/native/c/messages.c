// The library's texts.

#include "senseline.h"

#define QUOTED(value) #value
#define TEXT(limit) QUOTED(limit)

// By this mark, senseline knows that it may replace a library.
__attribute__((used)) static const char mark[] = MARK;

const char *senseline_version(void) { return VERSION; }

const char *senseline_error_message(int error) {
    switch (error) {
        case SENSELINE_ERROR_NULL: return "a handle, an input or an output is NULL";
        case SENSELINE_ERROR_MEMORY: return "out of memory";
        case SENSELINE_ERROR_PROCESSOR: return "the processor lacks SSE4.2 or POPCNT (x86-64-v2), or on ARM, NEON";
        case SENSELINE_ERROR_N_FEATURES: return "n_features must be at least 1";
        case SENSELINE_ERROR_SCALE_FACTOR:
            return "scale_factor must be above 1 and at most " TEXT(MAX_SCALE_FACTOR);
        case SENSELINE_ERROR_N_LEVELS: return "n_levels must be from 1 to " TEXT(MAX_LEVELS);
        case SENSELINE_ERROR_THRESHOLD: return "threshold and min_threshold must be from 0 to 255";
        case SENSELINE_ERROR_SIZE:
            return "an image must have 1 to " TEXT(MAX_SIDE) " pixels on a side, and at most " TEXT(MAX_PIXELS);
        case SENSELINE_ERROR_STRIDE: return "a stride must span the width, and be at most 2^40 bytes";
        case SENSELINE_ERROR_LAPPING_AREA: return "the lapping area must run from left to right, from 0 or more";
        case SENSELINE_ERROR_NO_FRAME: return "the extractor has no frame yet";
        case SENSELINE_ERROR_OCTAVE: return "the latest frame has no level of that octave";
        case SENSELINE_ERROR_PAIR: return "a stereo pair must have one image size and the same settings";
        case SENSELINE_ERROR_CAMERA: return "bf must be from 1e-12 to 1e12, and fx from 1e-3 to 1e9";
        case SENSELINE_ERROR_ROWS: return "a set of descriptors must have 0 to " TEXT(MAX_DESCRIPTORS) " rows";
        case SENSELINE_ERROR_RATIO: return "ratio must be from 0 to 1";
        case SENSELINE_ERROR_DISTANCE: return "max_distance must be from 0 to 256";
        case SENSELINE_ERROR_NO_PYRAMID: return "call senseline_orb_keep_pyramid before extracting";
        case SENSELINE_ERROR_OTHER_SIZE: return "the image has another size than the maps were prepared for";
        case SENSELINE_ERROR_OBSERVATIONS: return "there must be 0 to " TEXT(MAX_OBSERVATIONS) " observations";
        case SENSELINE_ERROR_PINHOLE:
            return "the camera needs finite numbers, with fx and fy above 0, and bf too for stereo observations";
        case SENSELINE_ERROR_GUESS:
            return "the guess must be a rotation and a translation, by rows, with 0, 0, 0 and 1 as the last";
        case SENSELINE_ERROR_WEIGHT: return "a weight must not be negative";
        case SENSELINE_ERROR_FILE: return "the file cannot be opened or read";
        case SENSELINE_ERROR_VOCABULARY:
            return "the file is no DBoW2 vocabulary of under 2 GB, or is damaged; if it is an archive, unpack it";
        case SENSELINE_ERROR_LEVELS_UP: return "levels_up must not be negative";
        case SENSELINE_ERROR_SCORING: return "only L1 scores are supported, and the vocabulary is for another";
        case SENSELINE_ERROR_TRANSPORT: return "the transport failed, or the core did not answer";
        case SENSELINE_ERROR_TRANSPORT_MEMORY:
            return "the transport has too little memory; give it more, or use fewer levels or a larger scale_factor";
        case SENSELINE_ERROR_PACKET_LENGTH:
            return "the image needs longer packets than the transport carries; widen the DMA engine's length register";
        case SENSELINE_ERROR_CORE_LIMITS: return "the image is over the core's limits, or pixels_per_clock is not the core's";
        case SENSELINE_ERROR_CORE_SCALE: return "the core cannot shrink a level by so little; use a larger scale_factor";
        case SENSELINE_ERROR_CORE_REPLY: return "packets to or from the core are damaged; does the DMA engine split long ones?";
        default: return error < 0 ? "unknown error" : "no error";
    }
}
