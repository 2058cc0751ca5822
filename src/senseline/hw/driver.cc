// Clocks a core through a list of words. simulation.py drives this, and cxxrtl.py writes "ports.h".
#include <cstring>
#include <fstream>

#include <cxxrtl/cxxrtl_vcd.h>

#include "design.cc"
#include "ports.h"

struct Job {
    const uint8_t *words, *offer, *accept;
    uint8_t *results;
    int64_t *taken_at, *sent_at;
    int64_t count, offer_length, accept_length;
    int64_t clock, taken, sent, idle, errors, broken;
};

struct Bench {
    TOP top;
    bool offering = false, stalled = false;
    uint8_t stalled_word[RESULT_BYTES];
    cxxrtl::vcd_writer vcd;
    std::ofstream trace;
    uint64_t half_period = 0;

    void settle(bool level, int64_t clock) {
        top.p_aclk.set(level);
        // No register changes on the falling edge, so logic that settles in one pass has nothing to commit.
        if (!level && top.eval()) top.prev_p_aclk = top.p_aclk;
        else top.step();
        if (!trace.is_open()) return;
        if (level) top.step();  // outputs follow their registers
        vcd.sample((2 * clock + level) * half_period);
        trace << vcd.buffer;
        vcd.buffer.clear();
    }
};

// A port is a value or, if it is itself a register, a wire.
template <size_t Bits> static const cxxrtl::value<Bits> &now(const cxxrtl::value<Bits> &port) { return port; }
template <size_t Bits> static const cxxrtl::value<Bits> &now(const cxxrtl::wire<Bits> &port) { return port.curr; }
#define DRIVE(port, bytes) std::memcpy(top.port.data, word, bytes), word += bytes;
#define OBSERVE(port, bytes) std::memcpy(result, now(top.port).data, bytes), result += bytes;
#define TRACE(port, name) bench->vcd.add(name, cxxrtl::debug_item(bench->top.port));

extern "C" Bench *open_bench(const char *trace, uint64_t half_period) {
    Bench *bench = new Bench;
    for (int edge = 0; edge < 4; edge++) bench->settle(edge % 2, 0);  // aresetn starts low
    bench->top.p_aresetn.set(true);
    if (trace) {
        bench->vcd.timescale(1, "ps");
        PORTS(TRACE)
        bench->trace.open(trace);
        bench->half_period = half_period;
    }
    return bench;
}

// Returns whether the trace, if any, was written whole.
extern "C" bool close_bench(Bench *bench) {
    bool whole = !bench->half_period || bench->trace.flush().good();
    delete bench;
    return whole;
}

// The results need room for a word in each clock up to `until`.
extern "C" void run_bench(Bench *bench, Job *job, int64_t until) {
    TOP &top = bench->top;
    for (; job->clock < until; job->clock++) {
        if (!bench->offering && job->taken < job->count && job->offer[job->clock % job->offer_length]) {
            const uint8_t *word = job->words + job->taken * WORD_BYTES;
            DRIVEN(DRIVE)
            bench->offering = true;  // an offer stands until it is taken
        }
        bool accepting = job->accept[job->clock % job->accept_length];
        top.p_s__axis__tvalid.set(bench->offering);
        top.p_m__axis__tready.set(accepting);
        bench->settle(false, job->clock);

        uint8_t *start = job->results + job->sent * RESULT_BYTES, *result = start;
        OBSERVED(OBSERVE)
        bool valid = top.p_m__axis__tvalid.get<bool>();
        job->broken += bench->stalled && (!valid || std::memcmp(start, bench->stalled_word, RESULT_BYTES));
        if ((bench->stalled = valid && !accepting)) std::memcpy(bench->stalled_word, start, RESULT_BYTES);
        job->errors += FRAME_ERROR;
        job->idle++;
        if (valid && accepting) job->sent_at[job->sent++] = job->clock, job->idle = 0;
        if (bench->offering && top.p_s__axis__tready.get<bool>())
            job->taken_at[job->taken++] = job->clock, job->idle = 0, bench->offering = false;
        bench->settle(true, job->clock);
    }
}
