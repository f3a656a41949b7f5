#include "unit.h"

#include "run/backlog.h"

#include <stdio.h>
#include <stdlib.h>

TEST(big_files_come_first_and_the_rest_in_order) {
    struct index index = {0};
    struct backlog backlog;
    unsigned seed = 1;
    backlog_init(&backlog);
    for (int64_t i = 0; i < 5000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", (int)i);
        struct entry *entry = index_intern(&index, name);
        entry->version = (struct file_version){.size = i % 7 ? 1000 : (uint64_t)rand_r(&seed) + (4 << 20), .mtime = i};
        backlog_push(&backlog, entry, entry->version.size);
    }
    backlog_close(&backlog);
    struct file_version last = {.size = UINT64_MAX};
    size_t count = 0;
    for (const struct entry *entry; (entry = backlog_pop(&backlog)); last = entry->version, count++)
        assert_true(entry->version.size < last.size ||
                    (entry->version.size == last.size && entry->version.mtime > last.mtime));
    assert_int_equal(count, 5000);
    backlog_release(&backlog);
    index_release(&index);
}

static void push_small(struct backlog *backlog, struct entry *entries[], size_t count, struct index *index) {
    for (size_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        entries[i] = index_intern(index, name);
        backlog_push(backlog, entries[i], 1);
    }
}

TEST(a_preview_shows_what_is_neither_taken_nor_shown) {
    enum { TAKEN = 5, COUNT = TAKEN + 2 * BACKLOG_PREVIEW + 1 };
    struct index index = {0};
    struct backlog backlog;
    struct entry *entries[COUNT], *coming[BACKLOG_PREVIEW];
    backlog_init(&backlog);
    push_small(&backlog, entries, COUNT, &index);
    backlog_close(&backlog);
    for (size_t i = 0; i < TAKEN; i++)
        assert_ptr_equal(backlog_pop(&backlog), entries[i]);
    for (size_t first = TAKEN; first + 1 < COUNT; first += BACKLOG_PREVIEW) {
        assert_true(backlog_preview(&backlog, coming));
        assert_memory_equal(coming, entries + first, sizeof coming);
    }
    assert_false(backlog_preview(&backlog, coming));
    assert_int_equal(backlog_left(&backlog), COUNT - TAKEN);
    assert_ptr_equal(backlog_pop(&backlog), entries[TAKEN]);
    backlog_release(&backlog);
    index_release(&index);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(big_files_come_first_and_the_rest_in_order),
                                       cmocka_unit_test(a_preview_shows_what_is_neither_taken_nor_shown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
