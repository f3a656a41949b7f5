// The journal's records. docs/journal.md specifies their bytes, so the numbers here never change.
#pragma once

#include "base/wire.h"
#include "store/store.h"

enum record_kind {
    RECORD_JOB = 1,    // a run begins
    RECORD_FILE = 2,   // all that is known of one input
    RECORD_MARK = 3,   // amends the standing of an input, and keeps the rest
    RECORD_LISTED = 4, // the run's listing reached its end
};

enum mode { MODE_READ = 0, MODE_EDIT = 1, MODE_IN_PLACE = 2, MODE_DIRECT = 3 };

static inline bool mode_is_in_place(enum mode mode) {
    return mode == MODE_IN_PLACE || mode == MODE_DIRECT;
}

enum reset {
    RESET_NOTHING = 0,
    RESET_RESULTS = 1,    // what was done is pending again
    RESET_EVERYTHING = 2, // all earlier records are void
};

// What made the outputs. It owns its strings.
struct job_record {
    uint64_t state_id; // random; the same through an OUTDIR's life
    enum reset reset;
    enum mode mode;
    char *indir;
    char *command;
    char *name_template;
    struct strings fingerprints; // "HASH PATH", for each program given by path and each --file
};

enum file_state { STATE_UNKNOWN = 0, STATE_PENDING = 1, STATE_FAILED = 2, STATE_DONE = 3, STATE_INTENT = 4 };

enum file_flag {
    FLAG_STALE = 1,      // the input is gone; or, in place, it changed after it was done
    FLAG_RACY = 2,       // it was so new that a further change could have kept its size and time
    FLAG_CONSUMED = 4,   // an in-place edit removed it
    FLAG_HELD = 8,       // it may have been edited in place; only --redo runs it again
    FLAG_UNLISTED = 16,  // the failure is the listing's: no such input was found
    FLAG_SOLE_COPY = 32, // the files that it made may be all that is left of an original, so none is ever replaced
    FLAG_UNDERWAY = 64,  // the failure stands only if the attempt that has begun on the original is lost
    FLAGS_STORED = 127,
};

struct standing {
    enum file_state state;
    unsigned flags;
    struct file_version version;
    uint64_t hash; // of the content; 0 if it was not read
};

// The last attempt. The strings are borrowed, and may be NULL.
struct attempt_facts {
    unsigned attempts;
    int exit; // -1 if it did not exit
    int signal;
    int64_t elapsed;
    uint64_t max_rss;
    uint64_t bytes_in;
    uint64_t bytes_out;
    const char *host;
    const char *error;
    const char *log;
    size_t log_size;
};

enum swap { SWAP_NONE = 0, SWAP_REPLACE = 1, SWAP_REMOVE = 2 };

// What an in-place edit is about to do. The standing beside it is the original's.
struct intent {
    enum swap swap;
    uint64_t replacement_hash;
    // The hashes of the last `new_count` outputs: those whose names were free.
    size_t new_count;
    uint64_t *new_hashes;
};

struct file_record {
    const char *name;
    struct standing standing;
    struct attempt_facts facts;
    struct strings outputs; // all that it has in OUTDIR, or made in INDIR; a folder ends with a slash
    struct intent intent;
};

struct record {
    enum record_kind kind;
    struct job_record job;   // RECORD_JOB
    struct file_record file; // RECORD_FILE; a RECORD_MARK has only the name and the standing
    uint64_t ignored;        // RECORD_LISTED
};

void record_encode(const struct record *record, struct buf *out);
// The record borrows from `bytes`. Release it even if this returns false.
bool record_decode(struct record *record, const void *bytes, size_t size);
void record_release(struct record *record);
// The input's name alone, from bytes that nothing has checked; empty if they have none.
const char *record_peek_name(const void *bytes, size_t size);

void job_record_copy(struct job_record *to, const struct job_record *from);
void job_record_release(struct job_record *job);
