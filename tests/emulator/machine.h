// What translated PTX runs on. A thread runs until it must wait, so a missing barrier shows at once.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

using u8 = uint8_t; using u16 = uint16_t; using u32 = uint32_t; using u64 = uint64_t; using u128 = __uint128_t;
using s8 = int8_t; using s16 = int16_t; using s32 = int32_t; using s64 = int64_t; using s128 = __int128_t;
using f32 = float; using f64 = double; using pred = bool;
#define INLINE static inline __attribute__((always_inline))

// Every register is 64 bits wide. Integers are extended into it by their own sign.
template <class T> INLINE T as(u64 bits) { return T(bits); }
template <> inline f32 as<f32>(u64 bits) { return __builtin_bit_cast(f32, u32(bits)); }
template <> inline f64 as<f64>(u64 bits) { return __builtin_bit_cast(f64, bits); }
template <class T> INLINE u64 raw(T value) { return u64(value); }
INLINE u64 raw(f32 value) { return __builtin_bit_cast(u32, value); }
INLINE u64 raw(f64 value) { return __builtin_bit_cast(u64, value); }

template <class T> static T saturate(f64 x) {
    using Limits = std::numeric_limits<T>;
    return x != x ? 0 : x <= f64(Limits::min()) ? Limits::min() : x >= f64(Limits::max()) ? Limits::max() : T(x);
}
static u32 permute(u32 a, u32 b, u32 selector) {
    u32 result = 0;
    for (int i = 0; i < 4; i++) {
        s8 byte = (u64(b) << 32 | a) >> 8 * (selector >> 4 * i & 7);
        result |= u32(u8(selector >> 4 * i & 8 ? byte >> 7 : byte)) << 8 * i;
    }
    return result;
}
static u32 dot4(u32 a, u32 b, u32 total) {
    for (int i = 0; i < 32; i += 8) total += u8(a >> i) * s8(b >> i);
    return total;
}

static u32 shared_bits(u32 a, u32 b, u32 total) { return total + __builtin_popcount(a & b); }

struct Span { u64 start, stop; };
static std::vector<Span> spans;  // all that a kernel may touch, but for its own local memory
static u8 *shared;
static u32 ctaid_x, ctaid_y, nctaid_x, nctaid_y, ntid_x;
static const u64 *arguments;

enum State { RUNNING, AT_BLOCK, AT_WARP, DONE };
struct Context {
    State state; void *resume; u32 tid_x, laneid, mask, flip; u64 offered, received; Span local;
    u32 (*dot)(u32, u32, u32); u32 a[4], b[2], c[4];  // a matrix product that this lane waits to make

    template <class T> __attribute__((noinline)) T &at(u64 address, u64 alignment) {
        if (address % alignment) throw "a misaligned address";
        for (Span span : spans) if (span.start <= address && address + sizeof(T) <= span.stop) return *(T *)address;
        if (local.start <= address && address + sizeof(T) <= local.stop) return *(T *)address;
        throw "an address out of bounds";
    }
};

// mma.m16n8k32 and m16n8k256. A word is 4 or 32 elements, and a row or a column is 8 words.
template <class Thread> static void multiply(Thread *lanes) {
    u32 a[16][8], b[8][8];
    for (int lane = 0; lane < 32; lane++) {
        if (lanes[lane].resume != lanes[0].resume) throw "a matrix product that only some lanes reach";
        for (int i = 0; i < 4; i++) a[lane / 4 + 8 * (i % 2)][lane % 4 + 4 * (i / 2)] = lanes[lane].a[i];
        for (int i = 0; i < 2; i++) b[lane / 4][lane % 4 + 4 * i] = lanes[lane].b[i];
    }
    for (int lane = 0; lane < 32; lane++)
        for (int i = 0; i < 4; i++)
            for (int k = 0; k < 8; k++) {
                u32 &sum = lanes[lane].c[i];
                sum = lanes[0].dot(a[lane / 4 + 8 * (i / 2)][k], b[2 * (lane % 4) + i % 2][k], sum);
            }
}

// Run a warp until all its lanes have ended or reached the block's barrier.
template <class Thread> static void run_warp(Thread *lanes, int count, bool backwards) {
    for (bool released = true; released;) {
        for (int i = 0; i < count; i++)
            if (Thread &lane = lanes[backwards ? count - 1 - i : i]; lane.state == RUNNING) lane.run();
        released = false;
        for (int i = 0; i < count; i++) {
            if (lanes[i].state != AT_WARP) continue;
            u32 mask = lanes[i].mask, present = 0;
            for (int j = 0; j < count; j++) present |= u32(lanes[j].state == AT_WARP && lanes[j].mask == mask) << j;
            if (present != mask) continue;
            if (lanes[i].dot) multiply(lanes);
            for (int j = 0; j < count; j++) {
                if (!(mask >> j & 1)) continue;
                if (!(mask >> (j ^ lanes[j].flip) & 1)) throw "a shuffle from outside the mask";
                lanes[j].received = lanes[j ^ lanes[j].flip].offered, lanes[j].state = RUNNING;
            }
            released = true;
        }
    }
    for (int i = 0; i < count; i++) if (lanes[i].state == AT_WARP) throw "lanes that wait for ever";
}

template <class Thread> static void run_block(std::vector<Thread> &threads, bool backwards) {
    for (int count = ntid_x, warps = (count + 31) / 32;;) {
        for (int i = 0; i < warps; i++) {
            int first = 32 * (backwards ? warps - 1 - i : i);
            run_warp(&threads[first], std::min(32, count - first), backwards);
        }
        u64 votes = 0;
        for (Thread &thread : threads) {
            if (thread.state != threads[0].state || (thread.state == AT_BLOCK && thread.resume != threads[0].resume))
                throw "a barrier that only some threads reach";
            votes += thread.offered;
        }
        if (threads[0].state == DONE) return;
        for (Thread &thread : threads) thread.received = votes, thread.state = RUNNING;
    }
}

// Returns what went wrong, or null.
template <class Thread>
static const char *launch(const u32 *shape, const u64 *values, const Span *given, int count, bool backwards) try {
    nctaid_x = shape[0], nctaid_y = shape[1], ntid_x = shape[2], arguments = values;
    std::vector<u128> memory(Thread::SHARED_BYTES / 16 + 1);
    std::vector<Thread> threads(ntid_x);
    shared = (u8 *)memory.data();
    spans = Thread::own_spans();
    spans.insert(spans.end(), given, given + count);
    for (u64 blocks = u64(nctaid_x) * nctaid_y, i = 0; i < blocks; i++) {
        u64 block = backwards ? blocks - 1 - i : i;
        ctaid_x = block % nctaid_x, ctaid_y = block / nctaid_x;
        memset(shared, 0xCD, Thread::SHARED_BYTES);
        for (u32 t = 0; t < ntid_x; t++) {
            Thread &thread = threads[t];
            (Context &)thread = {RUNNING, nullptr, t, t % 32};
            thread.local = {u64(thread.depot), u64(thread.depot) + sizeof thread.depot};
        }
        run_block(threads, backwards);
    }
    return nullptr;
} catch (const char *fault) {
    return fault;
}
