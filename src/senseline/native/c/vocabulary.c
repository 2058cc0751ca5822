// The vocabulary's handle. This reads the file's bytes and owns memory, and the kernels do the rest.

#define _POSIX_C_SOURCE 200809L  // This brings uselocale.

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

struct senseline_vocabulary {
    const kernels *run;
    int words;
    int64_t head[16], tree[8];  // These have room for the head's fields, and for the addresses of the tree's arrays.
    arena memory;
};

enum { NEWLINES = 8 };  // The parser needs these after the text.

// Reads the weights that the parser has left NaN, such as 1e-05. Returns an error, or 0.
static int read_other_weights(double *weights, const int32_t *spans, const char *text, int64_t count) {
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);  // The program's own may have a decimal comma.
    if (!plain) return SENSELINE_ERROR_MEMORY;
    locale_t before = uselocale(plain);
    int error = 0;
    for (int64_t row = 0; row < count && !error; row++) {
        if (!isnan(weights[row])) continue;
        char *end;
        weights[row] = strtod(text + spans[2 * row], &end);
        if (end != text + spans[2 * row + 1]) error = SENSELINE_ERROR_VOCABULARY;
    }
    uselocale(before);
    freelocale(plain);
    return error;
}

// Reads the file's nodes into `loading`, by way of `bytes`. Returns their number, or an error.
static int64_t read_nodes(senseline_vocabulary *made, FILE *file, arena *bytes, arena *loading) {
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    if (size < 0 || fseek(file, 0, SEEK_SET)) return SENSELINE_ERROR_FILE;
    if (!senseline_reserve(bytes, VOCABULARY_HEAD_BYTES)) return SENSELINE_ERROR_MEMORY;
    // A file of another kind is refused by its head, before the rest is read.
    size_t length = fread(senseline_at(bytes->start), 1, VOCABULARY_HEAD_BYTES, file);
    if (ferror(file)) return SENSELINE_ERROR_FILE;
    if (size >= INT32_MAX) return SENSELINE_ERROR_VOCABULARY;
    int64_t needed = made->run->plan_vocabulary(made->head, senseline_at(bytes->start), length, size);
    if (needed < 0) return SENSELINE_ERROR_VOCABULARY;

    if (!senseline_reserve(bytes, size + NEWLINES) || !senseline_reserve(loading, needed))
        return SENSELINE_ERROR_MEMORY;
    uint8_t *data = senseline_at(bytes->start);
    if (fseek(file, 0, SEEK_SET) || fread(data, 1, size, file) != (size_t)size) return SENSELINE_ERROR_FILE;
    memset(data + size, '\n', NEWLINES);
    int64_t found[3];
    int64_t count = made->run->read_nodes(made->head, data, size, loading->start, found);
    if (count < 0) return SENSELINE_ERROR_VOCABULARY;
    int error = found[2] ? read_other_weights(senseline_at(found[0]), senseline_at(found[1]), senseline_at(found[2]), count) : 0;
    return error ? error : count;
}

// Makes the tree of the nodes in `loading`. Returns the number of words, or an error.
static int link_tree(senseline_vocabulary *made, const arena *loading, int64_t count) {
    if (!senseline_reserve(&made->memory, made->run->lay_out_tree(made->tree, count, 0)))
        return SENSELINE_ERROR_MEMORY;
    made->run->lay_out_tree(made->tree, count, made->memory.start);
    int64_t words = made->run->link_tree(made->head, loading->start, count, made->tree);
    return words < 0 ? SENSELINE_ERROR_VOCABULARY : (int)words;
}

int senseline_vocabulary_load(const char *path, senseline_vocabulary **out) {
    if (!path || !out) return SENSELINE_ERROR_NULL;
    senseline_vocabulary made = {.run = senseline_kernels()};
    if (!made.run) return SENSELINE_ERROR_PROCESSOR;
    FILE *file = fopen(path, "rb");
    if (!file) return SENSELINE_ERROR_FILE;
    arena bytes = {0}, loading = {0};
    int64_t count = read_nodes(&made, file, &bytes, &loading);
    fclose(file);
    free(bytes.memory);
    made.words = count < 0 ? (int)count : link_tree(&made, &loading, count);
    free(loading.memory);

    senseline_vocabulary *kept = made.words < 0 ? NULL : malloc(sizeof *kept);
    if (!kept) {
        free(made.memory.memory);
        return made.words < 0 ? made.words : SENSELINE_ERROR_MEMORY;
    }
    *kept = made;
    *out = kept;
    return made.words;
}

void senseline_vocabulary_destroy(senseline_vocabulary *vocabulary) {
    if (vocabulary) free(vocabulary->memory.memory);
    free(vocabulary);
}

int senseline_vocabulary_transform(const senseline_vocabulary *vocabulary, const uint8_t *descriptors, int rows,
                                   int levels_up, int32_t *words, double *weights, int32_t *groups) {
    if (rows < 0 || rows > MAX_DESCRIPTORS) return SENSELINE_ERROR_ROWS;
    if (!vocabulary || (rows && (!descriptors || !words || !weights || !groups))) return SENSELINE_ERROR_NULL;
    if (levels_up < 0) return SENSELINE_ERROR_LEVELS_UP;
    arena keys = {0};  // This is the call's own, so that threads may share the vocabulary.
    if (!senseline_reserve(&keys, vocabulary->run->bag_bytes(rows))) return SENSELINE_ERROR_MEMORY;
    int64_t count = vocabulary->run->make_bag(vocabulary->head, vocabulary->tree, descriptors, rows, levels_up,
                                              senseline_at(keys.start), words, weights, groups);
    free(keys.memory);
    return (int)count;
}

int senseline_vocabulary_score(const senseline_vocabulary *vocabulary, const senseline_bag *a,
                               const senseline_bag *b, double *score) {
    if (!vocabulary || !a || !b || !score) return SENSELINE_ERROR_NULL;
    if (a->count < 0 || b->count < 0) return SENSELINE_ERROR_ROWS;
    if ((a->count && (!a->words || !a->weights)) || (b->count && (!b->words || !b->weights)))
        return SENSELINE_ERROR_NULL;
    int64_t failed = vocabulary->run->score_bags(vocabulary->head, a->words, a->weights, a->count, b->words,
                                                 b->weights, b->count, score);
    return failed ? SENSELINE_ERROR_SCORING : 0;
}
