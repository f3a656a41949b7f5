#include "preload/locale.h"

#include "preload/kernel.h"
#include "preload/library.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALL_PAGE = 4096, FILE_MAGIC = 0x20031115 };

static void make_anonymous(char *page) {
    static char saved[SMALL_PAGE];
    for (size_t i = 0; i < SMALL_PAGE; i++)
        saved[i] = page[i];
    // A process that has lost the page must not be copied.
    if (mmap(page, SMALL_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page)
        KERNEL(exit_group, 0);
    for (size_t i = 0; i < SMALL_PAGE; i++)
        page[i] = saved[i];
}

// A locale outside the archive, such as C.UTF-8, is a dozen files, mostly of one page, mapped side by side. Each costs
// every process a mapping and a fault. As anonymous memory they merge into one mapping, whose pages a fork keeps.
static void merge_small_files(locale_t locale) {
    // What setlocale reads of each file, but for LC_CTYPE and LC_COLLATE, which are often big.
    static const nl_item items[] = {_NL_IDENTIFICATION_CODESET, _NL_MEASUREMENT_CODESET, _NL_TELEPHONE_CODESET,
                                    _NL_ADDRESS_CODESET,        _NL_NAME_CODESET,        _NL_PAPER_CODESET,
                                    _NL_MESSAGES_CODESET,       _NL_MONETARY_CODESET,    _NL_TIME_CODESET,
                                    _NL_NUMERIC_CODESET};
    for (size_t i = 0; i < sizeof items / sizeof *items; i++) {
        char *item = nl_langinfo_l(items[i], locale), *page = item - (uintptr_t)item % SMALL_PAGE;
        // Only the first page of a file has this: not one inside the archive, or of the built-in locale.
        if (*(const uint32_t *)(const void *)page == (FILE_MAGIC ^ (uint32_t)_NL_ITEM_CATEGORY(items[i])))
            make_anonymous(page);
    }
}

void locale_load_ahead(char **variables) {
    any_function *const used[] = {(any_function *)newlocale, (any_function *)nl_langinfo_l, (any_function *)mmap,
                                  (any_function *)getpagesize, NULL};
    if (!library_is_all_glibc(used))
        return;
    environ = variables;
    // It is never freed, since that would unload the files.
    locale_t locale = newlocale(LC_ALL_MASK, "", NULL);
    if (locale && getpagesize() == SMALL_PAGE)
        merge_small_files(locale);
    environ = NULL;
    errno = 0;
}
