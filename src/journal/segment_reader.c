#include "journal/segment_reader.h"

#include "base/hash.h"
#include "journal/frame.h"

#include <inttypes.h>
#include <string.h>

enum { READ_STEP = 256 << 10, ANNOUNCE_BYTES = 2048 };

// A window on the file that slides forward.
struct scan {
    struct reader *file;
    struct buf window;
    size_t at;           // in the window
    uint64_t offset;     // of that same byte, in the file
    struct index *index; // may be NULL
    uint64_t announced;  // the offset up to which it has heard of the names
    bool failed;
    struct error *err;
};

// Returns the next `size` bytes without passing them, or NULL if the file has fewer.
static const char *peek(struct scan *scan, size_t size) {
    while (!scan->failed && scan->window.size - scan->at < size) {
        buf_drop_front(&scan->window, scan->at);
        scan->at = 0;
        ssize_t got = reader_read(scan->file, buf_reserve(&scan->window, READ_STEP), READ_STEP, scan->err);
        scan->failed = got < 0;
        if (got <= 0)
            return NULL;
        buf_resize(&scan->window, scan->window.size + (size_t)got);
    }
    return scan->failed ? NULL : scan->window.data + scan->at;
}

static void pass(struct scan *scan, size_t size) {
    scan->at += size;
    scan->offset += size;
}

// Returns the payload of the valid frame that stands here, or NULL.
static const char *peek_frame(struct scan *scan, uint64_t salt, size_t *size) {
    const char *frame = peek(scan, FRAME_PAYLOAD_AT);
    *size = frame ? wire_load_fixed(frame, 4) : 0;
    if (*size == 0 || *size > PAYLOAD_LIMIT || !(frame = peek(scan, FRAME_PAYLOAD_AT + *size)))
        return NULL;
    const char *payload = frame + FRAME_PAYLOAD_AT;
    uint64_t seed = (payload[0] == PAYLOAD_SYNCED ? 0 : salt) + scan->offset;
    return hash_bytes(payload, *size, seed) == wire_load_fixed(frame + FRAME_CHECKSUM_AT, 8) ? payload : NULL;
}

static void announce_names(struct scan *scan) {
    size_t ahead = scan->announced > scan->offset ? scan->announced - scan->offset : 0;
    size_t left = scan->window.size - scan->at;
    while (ahead < ANNOUNCE_BYTES && ahead + FRAME_PAYLOAD_AT <= left) {
        const char *frame = scan->window.data + scan->at + ahead;
        size_t size = wire_load_fixed(frame, 4);
        if (size > left - ahead - FRAME_PAYLOAD_AT)
            break;
        index_expect(scan->index, record_peek_name(frame + FRAME_PAYLOAD_AT, size));
        ahead += FRAME_PAYLOAD_AT + size;
    }
    scan->announced = scan->offset + ahead;
}

// Looks past the bad spot for a mark saying that it had been synced.
static enum segment_end judge_bad_spot(struct scan *scan) {
    uint64_t bad = scan->offset;
    for (const char *frame; (frame = peek(scan, FRAME_PAYLOAD_AT + SYNCED_SIZE)); pass(scan, 1)) {
        size_t size;
        if (wire_load_fixed(frame, 4) != SYNCED_SIZE || frame[FRAME_PAYLOAD_AT] != PAYLOAD_SYNCED)
            continue;
        const char *payload = peek_frame(scan, 0, &size);
        if (payload && wire_load_fixed(payload + 1, 8) > bad)
            return SEGMENT_DAMAGED;
    }
    return SEGMENT_TORN;
}

static int read_frames(struct scan *scan, struct segment_cursor *cursor, record_visitor *visit, void *context,
                       enum segment_end *end) {
    size_t size;
    for (const char *payload; cursor->offset = scan->offset, (payload = peek_frame(scan, cursor->salt, &size));
         pass(scan, FRAME_PAYLOAD_AT + size)) {
        if (payload[0] == PAYLOAD_SYNCED)
            continue;
        if (payload[0] == PAYLOAD_END) {
            *end = SEGMENT_ENDED;
            return 0;
        }
        if (scan->index)
            announce_names(scan);
        struct record record;
        bool valid = record_decode(&record, payload, size);
        int status = valid ? visit(context, &record, scan->err) : 0;
        record_release(&record);
        if (!valid || status) {
            *end = SEGMENT_DAMAGED;
            return status;
        }
    }
    *end = judge_bad_spot(scan);
    return 0;
}

static int read_header(struct scan *scan, struct segment_cursor *cursor) {
    const char *header = peek(scan, HEADER_SIZE);
    bool ours = header && memcmp(header, SEGMENT_MAGIC, HEADER_VERSION_AT) == 0;
    uint64_t version = ours ? wire_load_fixed(header + HEADER_VERSION_AT, 4) : 0;
    if (version > JOURNAL_VERSION)
        return error_set(scan->err, ERROR_FATAL,
                         "the journal '%s' has format version %" PRIu64 ", from a newer mapstream; this one reads %d",
                         scan->file->name, version, JOURNAL_VERSION);
    if (version == JOURNAL_VERSION) {
        *cursor = (struct segment_cursor){HEADER_SIZE, wire_load_fixed(header + HEADER_SALT_AT, 8)};
        pass(scan, HEADER_SIZE);
    }
    return 0;
}

static int scan_file(struct reader *file, struct index *index, struct segment_cursor *cursor, record_visitor *visit,
                     void *context, enum segment_end *end, struct error *err) {
    struct scan scan = {.file = file, .offset = cursor->offset, .index = index, .err = err};
    int status = cursor->offset == 0 ? read_header(&scan, cursor) : 0;
    if (cursor->offset > 0)
        status = read_frames(&scan, cursor, visit, context, end);
    else if (status == 0)
        *end = judge_bad_spot(&scan);
    buf_release(&scan.window);
    return scan.failed ? -1 : status;
}

int segment_read_open(struct reader *file, struct index *index, record_visitor *visit, void *context,
                      enum segment_end *end, struct error *err) {
    return scan_file(file, index, &(struct segment_cursor){0}, visit, context, end, err);
}

int segment_read_on(struct store *store, const char *name, struct segment_cursor *cursor, record_visitor *visit,
                    void *context, enum segment_end *end, struct error *err) {
    struct reader file;
    if (store_open_reader_at(store, name, cursor->offset, &file, err))
        return -1;
    int status = scan_file(&file, NULL, cursor, visit, context, end, err);
    reader_close(&file);
    return status;
}

int segment_read(struct store *store, const char *name, record_visitor *visit, void *context, enum segment_end *end,
                 struct error *err) {
    return segment_read_on(store, name, &(struct segment_cursor){0}, visit, context, end, err);
}
