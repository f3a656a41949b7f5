// Reads the records of one segment.
#pragma once

#include "journal/index.h"

enum segment_end {
    SEGMENT_ENDED,   // its end mark was reached
    SEGMENT_TORN,    // it stops short, as after a crash or while it is being written
    SEGMENT_DAMAGED, // bytes that had been synced are wrong
};

typedef int record_visitor(void *context, const struct record *record, struct error *err);

// Visits each record before the first bad frame. A segment from a newer version of the format is an error.
MUST_CHECK int segment_read(struct store *store, const char *name, record_visitor *visit, void *context,
                            enum segment_end *end, struct error *err);

// The same, for one that is open and unread. It tells `index` ahead of time which names are coming.
MUST_CHECK int segment_read_open(struct reader *file, struct index *index, record_visitor *visit, void *context,
                                 enum segment_end *end, struct error *err);

// Where an earlier reading of a growing segment stopped. A zeroed one is at the start.
struct segment_cursor {
    uint64_t offset;
    uint64_t salt;
};

// The same, from `cursor`, which it moves on.
MUST_CHECK int segment_read_on(struct store *store, const char *name, struct segment_cursor *cursor,
                               record_visitor *visit, void *context, enum segment_end *end, struct error *err);
