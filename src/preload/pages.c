#include "preload/pages.h"

#include "preload/kernel.h"
#include "preload/library.h"

#include <fcntl.h>
#include <link.h>

// A fork keeps all the pages of a mapping that has ever been written to. By way of /proc the write needs no change of
// protection, and where it is refused nothing is lost but speed.
static void rewrite_byte(long memory, const char *address) {
    char byte;
    if (KERNEL(pread64, memory, &byte, 1, address) == 1)
        KERNEL(pwrite64, memory, &byte, 1, address);
}

static void pass_on_library(long memory, const void *start) {
    const ElfW(Ehdr) *header = start;
    for (size_t i = 0; header && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)((const char *)start + header->e_phoff) + i;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            rewrite_byte(memory, (const char *)start + segment->p_vaddr);
    }
}

void pages_pass_on(void) {
    // On 32 bits, the offset is passed in another way on each kind of machine.
    if (sizeof(long) < sizeof(off64_t))
        return;
    long memory = KERNEL(openat, AT_FDCWD, "/proc/self/mem", O_RDWR);
    // Other files have not been used here, so they would only make the fork slower.
    pass_on_library(memory, library_of_glibc());
    pass_on_library(memory, (const void *)_r_debug.r_ldbase); // NOLINT(performance-no-int-to-ptr)
    pass_on_library(memory, library_of(pages_pass_on));
    KERNEL(close, memory);
}
