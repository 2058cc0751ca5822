// Gives driver.c the AXI DMA transport, on a model of that engine's registers beside the Verilated, wrapped core.
// The model follows AMD's PG021 for scatter-gather mode, and aborts on anything that the guide forbids.
//
// From the environment: the length register's real and declared widths, the width of addresses, and the
// number of a packet to lose.

#include <cassert>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "Vcore.h"

static uint32_t read_register(uint8_t *base, int offset);
static void write_register(uint8_t *base, int offset, uint32_t value);
#define READ_REGISTER read_register
#define WRITE_REGISTER write_register
#define TIMEOUT_SECONDS 3.0
#include <senseline_axi_dma.c>

namespace {

int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
const bool IS_WIDE = setting("ADDRESS_BITS", 64) > 32;
const uint64_t PHYSICAL = IS_WIDE ? 0x8'1000'0000 : 0x3000'0000, BYTES = 4 << 20;
const uint32_t LENGTH_MASK = (1u << setting("REAL_BITS", 26)) - 1;

Vcore core;
uint8_t *memory;

uint8_t *at(uint64_t address, uint64_t bytes) {
    assert(address >= PHYSICAL && address + bytes <= PHYSICAL + BYTES);
    return memory + (address - PHYSICAL);
}

struct Channel {
    bool running = false, busy = false, failed = false, is_first = true;
    uint64_t current = 0, tail = 0, low = 0;
    uint32_t done = 0;

    uint32_t &field(int offset) { return *(uint32_t *)at(current + offset, 4); }
    uint64_t address(int offset) { return field(offset) | uint64_t(field(offset + 4)) << 32; }
    uint32_t length() { return field(0x18) & LENGTH_MASK; }
    uint8_t *place() { return at(address(0x08) + done, 8); }
    void move_on() { current = address(0x00), check(); }

    void check() {
        assert(current % 64 == 0 && !(field(0x1C) >> 31));
        if (!length()) failed = true, busy = running = false;
    }

    void complete(uint32_t flags) {
        field(0x1C) = 1u << 31 | flags | done;
        done = 0, busy = current != tail;
        if (busy) move_on();
    }

    void ring(uint64_t address) {
        tail = address;
        if (busy || !running) return;
        busy = true;
        is_first ? check() : move_on();
        is_first = false;
    }
} mm2s, s2mm;

int packets_in, packets_out;
const int LOST_IN = setting("LOSE_IN", -1), LOST_OUT = setting("LOSE_OUT", -1);

void tick() {
    if (mm2s.busy && packets_in == LOST_IN) packets_in++, mm2s.complete(0);
    core.aclk = 0, core.s_axis_tvalid = mm2s.busy, core.s_axis_tkeep = 255, core.m_axis_tready = s2mm.busy;
    if (mm2s.busy) {
        assert((mm2s.field(0x18) >> 26 & 3) == 3);
        memcpy(&core.s_axis_tdata, mm2s.place(), 8);
        core.s_axis_tlast = mm2s.done + 8 >= mm2s.length();
    }
    core.eval();
    if (core.s_axis_tvalid && core.s_axis_tready && (mm2s.done += 8, core.s_axis_tlast)) packets_in++, mm2s.complete(0);
    if (core.m_axis_tvalid && core.m_axis_tready) {
        if (packets_out != LOST_OUT) {
            memcpy(s2mm.place(), &core.m_axis_tdata, 8);
            s2mm.done += 8;
            if (core.m_axis_tlast || s2mm.done >= s2mm.length()) s2mm.complete(1 << 27 | core.m_axis_tlast << 26);
        }
        packets_out += core.m_axis_tlast;
    }
    core.aclk = 1;
    core.eval();
}

void make_file(const char *path, char mark, size_t bytes) {
    FILE *file = fopen(path, "w");
    assert(fputc(mark, file) == mark && !fflush(file) && !ftruncate(fileno(file), bytes) && !fclose(file));
}

}  // namespace

// Each mapped file says in its first byte whose registers it stands for.
static uint32_t read_register(uint8_t *base, int offset) {
    assert(*base == 'D');
    for (int clock = 0; clock < 500; clock++) tick();
    const Channel &side = offset < 0x30 ? mm2s : s2mm;
    return offset % 0x30 == 0 ? side.running : !side.running | (side.running && !side.busy) << 1 | 8 | side.failed << 4;
}

static void write_register(uint8_t *base, int offset, uint32_t value) {
    if (*base == 'C') {
        assert(!mm2s.running && !s2mm.running);
        core.s_axi_awaddr = offset, core.s_axi_wdata = value, core.s_axi_wstrb = 15;
        core.s_axi_awvalid = core.s_axi_wvalid = core.s_axi_bready = 1;
        while (!core.s_axi_bvalid) tick();
        core.s_axi_awvalid = core.s_axi_wvalid = 0;
        return tick(), tick();
    }
    Channel &side = offset < 0x30 ? mm2s : s2mm;
    if (!IS_WIDE && offset % 0x30 >= 0x08) {  // The low half acts at once, and the upper half is reserved.
        if (offset % 8) return assert(!value);
        side.low = value, offset += 4, value = 0;
    }
    switch (offset % 0x30) {
        case 0x00: value & 4 ? void(mm2s = s2mm = Channel()) : void(side.running = value & 1); break;
        case 0x08:
        case 0x10: side.low = value; break;
        case 0x0C: assert(!side.running), side.current = side.low | uint64_t(value) << 32; break;
        case 0x14: side.ring(side.low | uint64_t(value) << 32); break;
        default: abort();
    }
}

extern "C" const senseline_transport *test_transport() {
    static senseline_transport *opened;
    if (opened) return opened;
    tick(), tick(), core.aresetn = 1;
    make_file("dma", 'D', 4096), make_file("core", 'C', 4096), make_file("memory", 0, BYTES);
    memory = map("memory", BYTES);
    senseline_axi_dma_board board = {"dma", "core", "missing", PHYSICAL, BYTES, setting("DECLARED_BITS", 26), PIXELS_PER_CLOCK};
    assert(!senseline_axi_dma_open(&board) && errno == ENOENT);
    board.memory_device = "memory";
    assert(opened = senseline_axi_dma_open(&board));
    atexit([] { senseline_axi_dma_close(opened); });
    return opened;
}
