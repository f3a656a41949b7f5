// Allocation that aborts when memory is exhausted.
#pragma once

#include "base/error.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

void *memory_zeroed(size_t count, size_t size) NEVER_NULL;
// The same, for an array that is used all over and in no order. A large one gets huge pages, if the kernel has them.
void *memory_table(size_t count, size_t size) NEVER_NULL;
// Returns `items`, moved if need be, with room for `needed` of them.
void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size) NEVER_NULL;
char *string_copy(const char *text) NEVER_NULL;
char *string_format(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

// Many small zeroed objects that are freed together.
struct arena {
    struct arena_block *block;
    size_t used;
};

void *arena_take(struct arena *arena, size_t size) NEVER_NULL;
void arena_release(struct arena *arena);
