// Choosing the kernels that suit the processor, and finding memory for them.

#include "kernels.h"

#include <stdlib.h>
#include <string.h>

#define DECLARE(variant, entry, parameters) INTERNAL int64_t senseline_##variant##_##entry parameters;
#define ADDRESS(variant, entry, parameters) senseline_##variant##_##entry,
#define VARIANT(variant, target) {target, ENTRIES(ADDRESS, variant)}

#ifdef __x86_64__

#include <cpuid.h>

ENTRIES(DECLARE, portable)
ENTRIES(DECLARE, avx2)
ENTRIES(DECLARE, avx512)
ENTRIES(DECLARE, avx512_vbmi)

// Each variant needs all that those before it need.
static const kernels variants[] = {VARIANT(portable, "portable"), VARIANT(avx2, "avx2"),
                                   VARIANT(avx512, "avx512"), VARIANT(avx512_vbmi, "avx512-vbmi")};

typedef struct {
    unsigned a, b, c, d;
} leaf;

static leaf ask(unsigned number) {
    leaf answer = {0, 0, 0, 0};
    __get_cpuid_count(number, 0, &answer.a, &answer.b, &answer.c, &answer.d);
    return answer;
}

static int has(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

// Returns how many variants this processor can run. __builtin_cpu_supports would need the compiler's runtime.
static int usable(void) {
    const unsigned ymm_state = 0x6, zmm_state = 0xE6;
    leaf basic = ask(1), later = ask(7), extended = ask(0x80000001);
    unsigned saved = 0, unused;  // These are the registers that the operating system saves.
    if (has(basic.c, bit_OSXSAVE)) __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));

    if (!has(basic.c, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT)) return 0;
    if (!has(saved, ymm_state) || !has(basic.c, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) ||
        !has(later.b, bit_AVX2 | bit_BMI | bit_BMI2) || !has(extended.c, bit_LZCNT))
        return 1;
    if (!has(saved, zmm_state) ||
        !has(later.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL))
        return 2;
    const unsigned counting = bit_AVX512BITALG | bit_AVX512VPOPCNTDQ;
    return has(later.c, bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | counting) ? 4 : 3;
}

#elif defined(__arm__)

#include <sys/auxv.h>

ENTRIES(DECLARE, portable)

// These are the portable forms, which LLVM turns into ARMv7's NEON.
static const kernels variants[] = {VARIANT(portable, "portable")};

static int usable(void) { return (getauxval(AT_HWCAP) & HWCAP_ARM_NEON) != 0; }

#else

ENTRIES(DECLARE, neon)

static const kernels variants[] = {VARIANT(neon, "neon")};

static int usable(void) { return 1; }  // Every AArch64 processor has NEON.

#endif

const kernels *senseline_kernels(void) {
    const char *wanted = getenv("SENSELINE_TARGET");
    int count = usable();
    for (int index = 0; wanted && index < count; index++)
        if (!strcmp(wanted, variants[index].target)) return &variants[index];
    return count ? &variants[count - 1] : NULL;
}

const char *senseline_target(void) {
    const kernels *chosen = senseline_kernels();
    return chosen ? chosen->target : "none";
}

int senseline_reserve(arena *room, int64_t bytes) {
    enum { LINE = 64 };
    if (room->memory && bytes <= room->bytes) return 1;
    if (bytes > PTRDIFF_MAX - LINE) return 0;
    // Vectors read padding and then discard it. With zeros there, memory checkers have nothing to report.
    void *memory = calloc((size_t)bytes + LINE, 1);
    if (!memory) return 0;
    free(room->memory);
    *room = (arena){memory, (int64_t)(((uintptr_t)memory + LINE - 1) / LINE * LINE), bytes};
    return 1;
}
