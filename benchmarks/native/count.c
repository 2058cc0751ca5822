// A plugin for QEMU that prints how many instructions a program ran. Debian ships no header for plugins, so
// the few functions that it uses are declared here.

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

typedef uint64_t plugin_id;
size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, void *block));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_atexit_cb(plugin_id, void (*)(plugin_id, void *), void *data);

int qemu_plugin_version = 1;  // This is the interface of QEMU 7 and 8.
static uint64_t instructions;

static void add(unsigned processor, void *length) { instructions += (uintptr_t)length; }

static void watch(plugin_id id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, add, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void report(plugin_id id, void *unused) { fprintf(stderr, "%" PRIu64 "\n", instructions); }

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch);
    qemu_plugin_register_atexit_cb(id, report, NULL);
    return 0;
}
