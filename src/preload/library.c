#include "preload/library.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdlib.h>

// Before glibc 2.34 it is in a library that the program may not have.
#pragma weak dladdr

static const void *library_of(any_function *function) {
    Dl_info info;
    return dladdr && dladdr(__extension__(void *) function, &info) ? info.dli_fbase : NULL;
}

const void *library_of_glibc(void) {
    return library_of((any_function *)gnu_get_libc_version);
}

static bool are_in(const void *library, any_function *const *functions) {
    while (*functions && library_of(*functions) == library)
        functions++;
    return !*functions;
}

bool library_is_all_glibc(any_function *const *functions) {
    any_function *const allocator[] = {(any_function *)malloc, (any_function *)calloc, (any_function *)realloc,
                                       (any_function *)free, NULL};
    const void *glibc = library_of_glibc();
    return glibc && are_in(glibc, allocator) && are_in(glibc, functions);
}
