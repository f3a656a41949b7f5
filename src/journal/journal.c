#include "journal/journal.h"

#include "base/hash.h"
#include "base/path.h"
#include "base/thread.h"
#include "journal/segment_reader.h"
#include "journal/segment_writer.h"
#include "store/content.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SEGMENT_BASE ".base"
#define SEGMENT_DRAFT ".draft"

enum { RUN_DIGITS = 9, LOAD_TRIES = 5, SEGMENTS_BEFORE_COMPACTION = 8, RECORDS_PER_NAME = 3, DRAFT_STEP = 4096 };

struct kept_record {
    uint32_t ordinal;
    uint32_t size;
    const char *bytes;
};

char *journal_segment_name(unsigned run, const char *writer, const char *suffix) {
    return string_format("%s/%0*u-%s%s", JOURNAL_FOLDER, RUN_DIGITS, run, writer, suffix);
}

// 0 for a name that is no segment's.
static unsigned run_of(const char *name) {
    const char *base = path_base(name);
    return strspn(base, "0123456789") == RUN_DIGITS && base[RUN_DIGITS] == '-' ? (unsigned)strtoul(base, NULL, 10) : 0;
}

static int note_segment(void *names, const char *name, const struct file_info *info, const struct error *fault,
                        struct error *err) {
    if (fault && fault->code != ENOENT) {
        *err = *fault;
        return -1;
    }
    if (!fault && info->kind == FILE_REGULAR && run_of(name) > 0)
        strings_add(names, name);
    return 0;
}

int journal_list(struct store *store, struct strings *names, struct error *err) {
    const struct walk walk = {.detail = WALK_NAMES, .context = names, .visit = note_segment};
    int status = store->ops->walk(store, JOURNAL_FOLDER, &walk, err);
    strings_sort(names);
    return status;
}

static int list_segments(struct journal *journal, struct error *err) {
    struct strings names = {0};
    int status = journal_list(journal->store, &names, err);
    size_t first = 0;
    for (size_t i = 0; i < names.count; i++)
        first = string_ends(names.items[i], SEGMENT_BASE) ? i : first;
    for (size_t i = 0; i < names.count; i++) {
        bool obsolete = i < first || string_ends(names.items[i], SEGMENT_DRAFT);
        strings_add(obsolete ? &journal->obsolete : &journal->segments, names.items[i]);
    }
    strings_release(&names);
    return status;
}

void journal_apply(struct journal *journal, const struct record *record) {
    index_apply(&journal->index, record);
    if (record->kind == RECORD_FILE && (journal->kept_states & KEEP_STATE(record->file.standing.state))) {
        struct buf bytes = {0};
        record_encode(record, &bytes);
        journal->kept =
            memory_grow(journal->kept, &journal->kept_capacity, journal->kept_count + 1, sizeof *journal->kept);
        journal->kept[journal->kept_count++] =
            (struct kept_record){journal->index.record_count, (uint32_t)bytes.size,
                                 memcpy(arena_take(&journal->kept_bytes, bytes.size), bytes.data, bytes.size)};
        buf_release(&bytes);
    }
}

static int replay_record(void *context, const struct record *record, struct error *err) {
    struct journal *journal = context;
    journal_apply(journal, record);
    return journal->index.record_count % DRAFT_STEP ? 0 : latch_check(journal->store->cancel, err);
}

// The lost records may have overruled any from earlier runs.
static void note_damage(struct journal *journal, char *name, uint32_t before_run) {
    index_void_results(&journal->index, before_run);
    free(journal->damaged);
    journal->damaged = name;
}

struct replay {
    struct journal *journal;
    uint32_t before_run; // how many records the earlier runs have
};

static int replay_segment(void *context, size_t at, struct reader *file, struct error *err) {
    struct replay *replay = context;
    struct journal *journal = replay->journal;
    const char *name = journal->segments.items[at];
    unsigned run = run_of(name);
    if (run != journal->last_run)
        replay->before_run = journal->index.record_count;
    if (run > journal->last_run + 1 && !string_ends(name, SEGMENT_BASE))
        note_damage(journal, journal_segment_name(run - 1, "*", ""), replay->before_run);
    journal->last_run = run;
    if (strstr(name, "-" DRIVER_WRITER))
        journal->unsealed = string_ends(name, SEGMENT_OPEN);
    enum segment_end end;
    if (segment_read_open(file, &journal->index, replay_record, journal, &end, err))
        return -1;
    if (end == SEGMENT_DAMAGED || (end == SEGMENT_TORN && !string_ends(name, SEGMENT_OPEN)))
        note_damage(journal, string_copy(name), replay->before_run);
    return 0;
}

static int each_segment(const struct journal *journal, content_visitor *visit, void *context, struct error *err) {
    return content_each(journal->store, journal->segments.items, journal->segments.count, visit, context, err);
}

int journal_load(struct journal *journal, struct store *store, unsigned kept_states, struct error *err) {
    for (int tries = 1;; tries++) {
        *journal = (struct journal){.store = store, .kept_states = kept_states};
        if (list_segments(journal, err) == 0 &&
            each_segment(journal, replay_segment, &(struct replay){journal, 0}, err) == 0)
            return 0;
        // A live run may have sealed or compacted a segment since it was listed.
        if (err->code != ENOENT || tries == LOAD_TRIES)
            return error_escalate(err);
        journal_release(journal);
    }
}

static int compare_ordinals(const void *left, const void *right) {
    uint32_t a = ((const struct kept_record *)left)->ordinal, b = ((const struct kept_record *)right)->ordinal;
    return (a > b) - (a < b);
}

void journal_recall(const struct journal *journal, const struct entry *entry, struct record *record) {
    const struct kept_record key = {.ordinal = entry->ordinal};
    const struct kept_record *kept =
        journal->kept ? bsearch(&key, journal->kept, journal->kept_count, sizeof key, compare_ordinals) : NULL;
    *record = (struct record){.kind = RECORD_FILE};
    if (kept)
        record_decode(record, kept->bytes, kept->size);
    record->file.name = entry->name;
    record->file.standing = entry_standing(entry);
}

struct compaction {
    struct index *index;
    struct segment_writer draft;
    uint32_t ordinal;
};

static int copy_if_live(void *context, const struct record *record, struct error *err) {
    struct compaction *compaction = context;
    const struct entry *entry = record->kind == RECORD_FILE ? index_find(compaction->index, record->file.name) : NULL;
    compaction->ordinal++;
    if (entry && entry->ordinal == compaction->ordinal && entry->state != STATE_UNKNOWN) {
        struct record amended = *record;
        amended.file.standing = entry_standing(entry);
        segment_append(&compaction->draft, &amended);
    }
    return compaction->ordinal % DRAFT_STEP ? 0 : segment_flush(&compaction->draft, false, err);
}

static int copy_segment(void *context, size_t at, struct reader *file, struct error *err) {
    struct compaction *compaction = context;
    enum segment_end end;
    (void)at;
    return segment_read_open(file, compaction->index, copy_if_live, compaction, &end, err);
}

static int write_base(struct journal *journal, const char *draft, const char *base, struct error *err) {
    struct index *index = &journal->index;
    struct compaction compaction = {.index = index};
    // Durable even under --no-sync, since the segments that it replaces may be.
    if (segment_stage(&compaction.draft, journal->store, draft, base, true, err))
        return -1;
    if (index->job.command)
        segment_append(&compaction.draft, &(struct record){.kind = RECORD_JOB, .job = index->job});
    if (index->listed)
        segment_append(&compaction.draft, &(struct record){.kind = RECORD_LISTED, .ignored = index->ignored});
    if (each_segment(journal, copy_segment, &compaction, err)) {
        segment_discard(&compaction.draft);
        return -1;
    }
    // Ordinals mean nothing if a writer that was cut off has added records since the load.
    if (compaction.ordinal == index->record_count)
        return segment_seal(&compaction.draft, base, err);
    segment_discard(&compaction.draft);
    return error_set(err, ERROR_FATAL, "an earlier run is still writing to the journal; try again");
}

struct removal {
    struct store *store;
    char **names;
};

static void remove_one(void *context, size_t at) {
    const struct removal *removal = context;
    store_discard(removal->store, removal->names[at], false);
}

static void remove_all(struct store *store, struct strings *names) {
    threads_share(names->count, store->lanes, remove_one, &(struct removal){store, names->items});
    strings_release(names);
}

int journal_compact(struct journal *journal, struct error *err) {
    remove_all(journal->store, &journal->obsolete);
    // Whatever an unsealed segment's writer does to it later, it does to one that no longer counts.
    if (!journal->damaged && !journal->unsealed && journal->segments.count < SEGMENTS_BEFORE_COMPACTION &&
        journal->index.record_count <= RECORDS_PER_NAME * journal->index.entry_count + DRAFT_STEP)
        return 0;
    // A run that was cut off must not take our draft for its own.
    char token[TOKEN_SIZE];
    random_token(token);
    char *draft = journal_segment_name(journal->last_run + 1, token, SEGMENT_DRAFT);
    char *base = journal_segment_name(journal->last_run + 1, "all", SEGMENT_BASE);
    int status = write_base(journal, draft, base, err);
    if (status == 0) {
        remove_all(journal->store, &journal->segments);
        strings_add(&journal->segments, base);
        journal->last_run++;
    }
    free(base);
    free(draft);
    return status ? error_escalate(err) : 0;
}

void journal_release(struct journal *journal) {
    index_release(&journal->index);
    strings_release(&journal->segments);
    strings_release(&journal->obsolete);
    arena_release(&journal->kept_bytes);
    free(journal->kept);
    free(journal->damaged);
    *journal = (struct journal){0};
}
