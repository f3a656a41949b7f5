#include "journal/index.h"

#include "base/hash.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOT_COUNT = 1024, LOOK_AHEAD = 16 };

static uint64_t hash_name(const char *name) {
    return hash_bytes(name, strlen(name), 0);
}

static uint8_t tag_of(uint64_t hash) {
    return (uint8_t)(hash >> 56 | 1);
}

static void prefetch_entry(const struct entry *entry) {
    if (entry) {
        __builtin_prefetch(entry);
        __builtin_prefetch(entry->name + sizeof(uint64_t));
    }
}

// The name's slot, or else the free one that it would take. `*tag` is the tag that it has there.
static size_t find_slot(const struct index *index, const char *name, uint8_t *tag) {
    uint64_t hash = hash_name(name);
    size_t mask = index->slot_count - 1, at = hash & mask;
    *tag = tag_of(hash);
    __builtin_prefetch(&index->slots[at]);
    while (index->tags[at] && (index->tags[at] != *tag || strcmp(index->slots[at]->name, name) != 0))
        at = (at + 1) & mask;
    return at;
}

static void grow(struct index *index) {
    struct entry **old = index->slots;
    size_t old_count = index->slot_count;
    index->slot_count = old_count ? old_count * 2 : FIRST_SLOT_COUNT;
    free(index->tags);
    index->tags = memory_table(index->slot_count, 1);
    index->slots = memory_table(index->slot_count, sizeof(struct entry *));
    for (size_t i = 0; i < old_count; i++) {
        if (i + LOOK_AHEAD < old_count)
            prefetch_entry(old[i + LOOK_AHEAD]);
        if (!old[i])
            continue;
        uint8_t tag;
        size_t at = find_slot(index, old[i]->name, &tag);
        index->slots[at] = old[i];
        index->tags[at] = tag;
    }
    free(old);
}

struct entry *index_find(const struct index *index, const char *name) {
    uint8_t tag;
    return index->slots ? index->slots[find_slot(index, name, &tag)] : NULL;
}

struct entry *index_intern(struct index *index, const char *name) {
    if (index->entry_count * 3 >= index->slot_count * 2)
        grow(index);
    uint8_t tag;
    size_t at = find_slot(index, name, &tag);
    if (!index->tags[at]) {
        size_t size = strlen(name) + 1;
        index->slots[at] = arena_take(&index->arena, offsetof(struct entry, name) + size);
        index->tags[at] = tag;
        memcpy(index->slots[at]->name, name, size);
        index->entry_count++;
    }
    return index->slots[at];
}

void index_expect(struct index *index, const char *name) {
    if (!index->slots)
        return;
    uint64_t *oldest = &index->expected[index->expected_count++ % COUNT_OF(index->expected)];
    // By now the slot of the oldest name has arrived, and says where its entry is.
    size_t mask = index->slot_count - 1, at = *oldest & mask;
    while (index->tags[at] && index->tags[at] != tag_of(*oldest))
        at = (at + 1) & mask;
    if (index->tags[at])
        prefetch_entry(index->slots[at]);
    *oldest = hash_name(name);
    __builtin_prefetch(&index->tags[*oldest & mask]);
    __builtin_prefetch(&index->slots[*oldest & mask]);
}

struct entry *index_next(const struct index *index, size_t *cursor) {
    while (*cursor < index->slot_count) {
        if (*cursor + LOOK_AHEAD < index->slot_count)
            prefetch_entry(index->slots[*cursor + LOOK_AHEAD]);
        struct entry *entry = index->slots[(*cursor)++];
        if (entry)
            return entry;
    }
    return NULL;
}

static int compare_names(const void *left, const void *right) {
    return strcmp((*(struct entry *const *)left)->name, (*(struct entry *const *)right)->name);
}

struct entry **index_sorted(const struct index *index, bool (*wanted)(const struct entry *entry)) {
    struct entry **entries = memory_zeroed(index->entry_count + 1, sizeof(struct entry *));
    size_t count = 0, cursor = 0;
    for (struct entry *entry; (entry = index_next(index, &cursor));) {
        if (wanted(entry))
            entries[count++] = entry;
    }
    qsort(entries, count, sizeof(struct entry *), compare_names);
    return entries;
}

static void set_standing(struct entry *entry, const struct standing *standing) {
    entry->state = (uint8_t)standing->state;
    entry->flags = (uint16_t)((entry->flags & ~(unsigned)FLAGS_STORED) | (standing->flags & FLAGS_STORED));
    entry->version = standing->version;
    entry->hash = standing->hash;
}

// Tasks on a cluster can't see each other's claims. If two wrote the same name, the file may be either's.
static void check_rivalry(const struct index *index, struct entry *entry, struct entry *rival, bool done) {
    if (!done || !rival || rival == entry || rival->state != STATE_DONE || mode_is_in_place(index->job.mode))
        return;
    entry->state = rival->state = STATE_PENDING;
    entry->flags |= ENTRY_CONTESTED;
    rival->flags |= ENTRY_CONTESTED;
}

static void set_outputs(struct index *index, struct entry *entry, const struct strings *names) {
    size_t room = 0;
    bool done = entry->state == STATE_DONE;
    for (; entry->outputs && entry->outputs[room]; room++) {
        if (entry->outputs[room]->owner == entry)
            entry->outputs[room]->owner = NULL;
    }
    if (names->count > room)
        entry->outputs = arena_take(&index->arena, (names->count + 1) * sizeof(struct entry *));
    for (size_t i = 0; entry->outputs && i < names->count; i++) {
        struct entry *output = entry->outputs[i] = index_intern(index, names->items[i]);
        check_rivalry(index, entry, output->owner, done);
        if (!output->owner || done || entry->state == STATE_INTENT)
            output->owner = entry;
    }
    if (entry->outputs)
        entry->outputs[names->count] = NULL;
}

void index_void_results(struct index *index, uint32_t last_ordinal) {
    size_t cursor = 0;
    for (struct entry *entry; (entry = index_next(index, &cursor));) {
        if (entry->ordinal > last_ordinal)
            continue;
        if (entry->state == STATE_DONE && !(entry->flags & FLAG_CONSUMED))
            entry->state = STATE_PENDING;
        entry->flags &= (uint16_t)~FLAG_HELD;
    }
}

static void begin_run(struct index *index, const struct job_record *job) {
    size_t cursor = 0;
    if (job->reset == RESET_RESULTS)
        index_void_results(index, UINT32_MAX);
    for (struct entry *entry; job->reset == RESET_EVERYTHING && (entry = index_next(index, &cursor));)
        memset(entry, 0, offsetof(struct entry, name));
    job_record_copy(&index->job, job);
    index->listed = false;
    index->ignored = 0;
}

void index_apply(struct index *index, const struct record *record) {
    index->record_count++;
    if (record->kind == RECORD_JOB) {
        begin_run(index, &record->job);
    } else if (record->kind == RECORD_LISTED) {
        index->listed = true;
        index->ignored = record->ignored;
    } else {
        struct entry *entry = index_intern(index, record->file.name);
        // A mark amends a record, and is nothing without one.
        if (record->kind == RECORD_FILE || entry->state != STATE_UNKNOWN)
            set_standing(entry, &record->file.standing);
        if (record->kind == RECORD_FILE) {
            entry->ordinal = index->record_count;
            set_outputs(index, entry, &record->file.outputs);
        }
    }
}

void index_release(struct index *index) {
    arena_release(&index->arena);
    free(index->slots);
    free(index->tags);
    job_record_release(&index->job);
    *index = (struct index){0};
}

struct standing entry_standing(const struct entry *entry) {
    return (struct standing){entry->state, entry->flags & FLAGS_STORED, entry->version, entry->hash};
}

void entry_list_outputs(const struct entry *entry, struct strings *names) {
    for (struct entry **output = entry->outputs; output && *output; output++) {
        if ((*output)->owner == entry)
            strings_add(names, (*output)->name);
    }
}
