// Gives driver.c the example transport on the Verilated core, and reports its counts on the way out.

#include <senseline_verilated.h>

#include <cstdio>

#include "Vcore.h"

static Vcore core;
static struct Reporting : senseline::Verilated<Vcore> {
    using Verilated::Verilated;
    ~Reporting() { fprintf(stderr, "%lu clocks, %lu waits\n", clocks, waits); }
} simulated(core, PIXELS_PER_CLOCK);

extern "C" const senseline_transport *test_transport() { return &simulated.transport; }
