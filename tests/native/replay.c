// Gives driver.c a transport that answers each frame from the file in REPLIES: a length, then the bytes, and so on.

#include <pthread.h>
#include <senseline.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t in_use = PTHREAD_MUTEX_INITIALIZER;
static FILE *replies;
static void *memory, *targets[SENSELINE_MOST_QUEUED];
static unsigned sent, received;

static void *acquire(void *context, size_t bytes) {
    pthread_mutex_lock(context);
    replies = fopen(getenv("REPLIES"), "rb");
    return memory = malloc(bytes);
}

static int send_command(void *context, const senseline_command *command) {
    targets[sent++ % SENSELINE_MOST_QUEUED] = command->reply;
    return !context;
}

static ptrdiff_t receive_reply(void *context) {
    int32_t length;
    if (!context || !fread(&length, sizeof length, 1, replies)) return -1;
    return fread(targets[received++ % SENSELINE_MOST_QUEUED], 1, length, replies);
}

static int reset(void *context) { return sent = received = !context; }
static void release(void *context) { free(memory), fclose(replies), pthread_mutex_unlock(context); }

const senseline_transport *test_transport(void) {
    static const senseline_transport replay = {&in_use, 8, SIZE_MAX, acquire, send_command, receive_reply, reset, release};
    return &replay;
}
