// What the drivers share. Every input lies against protected pages, and with FENCE_ARENAS so does all that the
// library gets from calloc.

#include <senseline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "failed: %s\n", #condition), exit(1)

enum { PAGE = 65536 };
static int allocations;

static uint8_t *fenced(size_t bytes, int at_end) {
    size_t inside = (bytes / PAGE + 1) * PAGE;
    uint8_t *memory = mmap(NULL, inside + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED && !mprotect(memory + PAGE, inside, PROT_READ | PROT_WRITE));
    return memory + PAGE + (at_end ? inside - bytes : 0);
}

#ifdef FENCE_ARENAS
void *fenced_calloc(size_t count, size_t size) {
    int number = __atomic_add_fetch(&allocations, 1, __ATOMIC_SEQ_CST);
    return memset(fenced(count * size, 1), 0x5B + number, count * size);  // Its contents must not matter.
}
void kept_free(void *memory) { (void)memory; }
#endif

static void get(void *target, size_t bytes) { REQUIRE(fread(target, 1, bytes, stdin) == bytes); }
static void put(const void *source, size_t bytes) { fwrite(source, 1, bytes, stdout); }
static void put_int(int value) { put(&value, sizeof value); }
