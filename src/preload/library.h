// Tells the C library's own functions from replacements.
#pragma once

#include <stdbool.h>

typedef void any_function(void);

// Where the C library begins in memory, or NULL.
const void *library_of_glibc(void);
// Whether these, up to a NULL, and the allocator that they may call are the C library's own. A replacement must not
// run before its own constructor.
bool library_is_all_glibc(any_function *const *functions);
