#include "preload/symbols.h"

#include "preload/library.h"
#include "preload/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdint.h>

#if defined(__x86_64__) && !defined(__ILP32__)

#pragma weak dlsym
#pragma weak dlvsym
#pragma weak dlerror

enum { VERSION_INDEX = 0x7fff };

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions; // an index for each symbol
    const char *needs;          // the versions that those stand for
};

static Elf64_Xword dynamic_value(const struct link_map *file, Elf64_Sxword tag) {
    const Elf64_Dyn *entry = file->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void *at_offset(const struct link_map *file, uintptr_t offset) {
    return offset ? (void *)(file->l_addr + offset) : NULL; // NOLINT(performance-no-int-to-ptr)
}

// The loader makes these offsets into addresses, unless they lie in read-only memory.
static void *table_of(const struct link_map *file, Elf64_Sxword tag) {
    uintptr_t place = dynamic_value(file, tag);
    return at_offset(file, place >= file->l_addr ? place - file->l_addr : place);
}

// The version that the file needs of another one, or "".
static const char *needed_version(const struct tables *tables, size_t symbol) {
    for (const char *at = tables->needs; at;) {
        const Elf64_Verneed *need = (const void *)at;
        const char *next = at + need->vn_aux;
        for (unsigned i = 0; i < need->vn_cnt; i++) {
            const Elf64_Vernaux *version = (const void *)next;
            if (version->vna_other == (tables->versions[symbol] & VERSION_INDEX))
                return tables->names + version->vna_name;
            next += version->vna_next;
        }
        at = need->vn_next ? at + need->vn_next : NULL;
    }
    return "";
}

// What the loader would find, or NULL if that is in any doubt.
static void *look_up(const struct tables *tables, size_t symbol) {
    const char *name = tables->names + tables->symbols[symbol].st_name, *version = needed_version(tables, symbol);
    // Where the program has given the function an address of its own, dlsym finds that, and the call would loop.
    if (!text_after(version, "GLIBC_") || tables->symbols[symbol].st_value != 0)
        return NULL;
    // dlsym passes over an old version, and dlvsym over a replacement that has none. The loader would take either.
    void *newest = dlsym(RTLD_DEFAULT, name), *exact = dlvsym(RTLD_DEFAULT, name, version);
    return newest == exact ? exact : NULL;
}

static void bind_file(const struct link_map *file) {
    const struct tables tables = {table_of(file, DT_SYMTAB), table_of(file, DT_STRTAB), table_of(file, DT_VERSYM),
                                  at_offset(file, dynamic_value(file, DT_VERNEED))};
    const Elf64_Rela *calls = table_of(file, DT_JMPREL);
    if (!calls || !tables.symbols || !tables.names || !tables.versions || dynamic_value(file, DT_FLAGS) & DF_BIND_NOW)
        return;
    size_t count = dynamic_value(file, DT_PLTRELSZ) / sizeof *calls;
    for (size_t i = 0; i < count; i++) {
        if (ELF64_R_TYPE(calls[i].r_info) != R_X86_64_JUMP_SLOT)
            continue;
        void **slot = at_offset(file, calls[i].r_offset), *function = look_up(&tables, ELF64_R_SYM(calls[i].r_info));
        // A slot that the loader has filled may be read-only by now.
        if (function && *slot != function)
            *slot = function;
    }
}

void symbols_bind_ahead(void) {
    any_function *const used[] = {(any_function *)dlsym, (any_function *)dlvsym, (any_function *)dlerror, NULL};
    const struct link_map *program = _r_debug.r_map;
    // An auditor wants to see each binding.
    if (!program || !library_is_all_glibc(used) || dynamic_value(program, DT_AUDIT) ||
        dynamic_value(program, DT_DEPAUDIT))
        return;
    uintptr_t glibc = (uintptr_t)library_of_glibc();
    for (const struct link_map *file = program; file; file = file->l_next) {
        if (file == program || file->l_addr == glibc)
            bind_file(file);
    }
    // A look-up that failed is none of the program's business.
    while (dlerror())
        continue;
    errno = 0;
}

#else

void symbols_bind_ahead(void) {
}

#endif
