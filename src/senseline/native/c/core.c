// Taking a frame through the orb core. The kernels make the commands and read the replies, and this moves them.

#include "kernels.h"

enum { SEND, WAIT, FINISHED };  // These are from driving.py.
enum { WRONG_HEADER = 2 };

typedef struct {
    const kernels *run;
    int64_t *head;
    const senseline_transport *transport;
    const frame *image;
    uint8_t *shared;
} drive;

static int64_t take_step(const drive *d, int step, int64_t number, int64_t *out) {
    const frame *f = d->image;
    return d->run->drive(d->head, step, number, f->pixels, f->stride, f->mask, f->mask_stride, f->last_x, d->shared, out);
}

// Returns 0, or an error, after which commands may still be queued.
static int attempt(const drive *d) {
    enum { BEGIN, NEXT, TAKE };
    const senseline_transport *transport = d->transport;
    int64_t job[8];
    if (!take_step(d, BEGIN, transport->pixels_per_clock, job)) return SENSELINE_ERROR_CORE_SCALE;
    for (;;) {
        int64_t next = take_step(d, NEXT, 0, job);
        if (next == FINISHED) return 0;
        if (next == SEND) {
            const senseline_command command = {d->shared + job[0], (size_t)job[1], d->shared + job[2],
                                               (size_t)job[3],     d->shared + job[4], (size_t)job[5]};
            if (transport->send(transport->context, &command) < 0) return SENSELINE_ERROR_TRANSPORT;
        } else if (next == WAIT) {
            ptrdiff_t length = transport->receive(transport->context);
            if (length < 0) return SENSELINE_ERROR_TRANSPORT;
            int64_t status = take_step(d, TAKE, length, job);
            if (status) return status == WRONG_HEADER ? SENSELINE_ERROR_CORE_LIMITS : SENSELINE_ERROR_CORE_REPLY;
        } else {
            return SENSELINE_ERROR_CORE_REPLY;
        }
    }
}

int senseline_drive(const kernels *run, int64_t *head, const senseline_transport *transport, const frame *image) {
    int64_t longest, bytes = run->lay_out_packets(head, transport->pixels_per_clock, &longest);
    if (!bytes) return 0;  // The image is too small to have a level.
    if ((uint64_t)longest > transport->most_packet_bytes) return SENSELINE_ERROR_PACKET_LENGTH;
    const drive d = {run, head, transport, image, transport->acquire(transport->context, (size_t)bytes)};
    if (!d.shared) return SENSELINE_ERROR_TRANSPORT_MEMORY;
    int error = 0;
    for (int tries = 0; tries < 2; tries++) {
        error = attempt(&d);
        if (!error || error == SENSELINE_ERROR_CORE_SCALE || transport->reset(transport->context) < 0) break;
    }
    transport->release(transport->context);
    return error;
}
