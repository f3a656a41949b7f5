// Text without the C library: see kernel.h.
#pragma once

#include <stddef.h>

// What follows `prefix`, or NULL.
static inline const char *text_after(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}
