// Times the orb core's driver beside extraction on this processor: time_driver WIDTH HEIGHT PIXELS_PER_CLOCK < FILE
//
// The file has the pixels, and then each of the core's replies after its length. Copying those stands for the DMA
// engine's work, and is not counted. It prints the two medians in ms, and how often a command found the core idle.

#include <senseline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RUNS = 501, MOST_BYTES = 64 << 20 };
static uint8_t input[MOST_BYTES], *next;
static int64_t shared[MOST_BYTES / 8];
static void *targets[SENSELINE_MOST_QUEUED];
static int sent, received, waits;
static double copying;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec * 1e-6;
}

static void *acquire(void *context, size_t bytes) { return bytes <= sizeof shared ? shared : NULL; }
static void release(void *context) {}
static int reset(void *context) { return -1; }

static int send_command(void *context, const senseline_command *command) {
    waits += sent == received;
    targets[sent++ % SENSELINE_MOST_QUEUED] = command->reply;
    return 0;
}

static ptrdiff_t receive_reply(void *context) {
    const double start = now();
    int32_t length;
    memcpy(&length, next, sizeof length);
    memcpy(targets[received++ % SENSELINE_MOST_QUEUED], next + sizeof length, length);
    next += sizeof length + length;
    copying += now() - start;
    return length;
}

static int earlier(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int count, char **words) {
    if (count != 4 || !fread(input, 1, sizeof input, stdin)) return 2;
    const int width = atoi(words[1]), height = atoi(words[2]);
    const senseline_transport replay = {NULL, atoi(words[3]), SIZE_MAX, acquire, send_command, receive_reply, reset, release};
    senseline_orb *rivals[] = {senseline_orb_create_on(&replay, 1000, 1.2f, 8, 20, 7), senseline_orb_create(1000, 1.2f, 8, 20, 7)};
    static double times[2][RUNS];
    for (int run = 0; run < RUNS; run++) {
        senseline_features found[2];
        int counts[2];
        next = input + width * height, waits = 0;
        for (int rival = 0; rival < 2; rival++) {
            copying = 0;
            const double start = now();
            counts[rival] = senseline_orb_extract(rivals[rival], input, width, height, width, &found[rival]);
            times[rival][run] = now() - start - copying;
        }
        if (counts[0] < 0 || counts[0] != counts[1] || memcmp(found[0].descriptors, found[1].descriptors, 32 * counts[0])) return 1;
    }
    for (int rival = 0; rival < 2; rival++) qsort(times[rival], RUNS, sizeof(double), earlier);
    printf("%f %f %d\n", times[0][RUNS / 2], times[1][RUNS / 2], waits);
}
