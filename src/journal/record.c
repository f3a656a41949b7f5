#include "journal/record.h"

#include "base/memory.h"
#include "base/path.h"

#include <stdlib.h>

static void encode_job(const struct job_record *job, struct buf *out) {
    wire_put_number(out, job->state_id);
    wire_put_number(out, job->reset);
    wire_put_number(out, job->mode);
    wire_put_text(out, job->indir);
    wire_put_text(out, job->command);
    wire_put_text(out, job->name_template);
    wire_put_texts(out, &job->fingerprints);
}

static void encode_standing(const struct file_record *file, struct buf *out) {
    wire_put_text(out, file->name);
    wire_put_number(out, file->standing.state);
    wire_put_number(out, file->standing.flags & FLAGS_STORED);
    wire_put_number(out, file->standing.version.size);
    wire_put_number(out, (uint64_t)file->standing.version.mtime);
    wire_put_number(out, file->standing.version.tag);
    wire_put_number(out, file->standing.hash);
}

static void encode_details(const struct file_record *file, struct buf *out) {
    const struct attempt_facts *facts = &file->facts;
    wire_put_texts(out, &file->outputs);
    wire_put_text(out, facts->error);
    wire_put_number(out, facts->attempts);
    if (facts->attempts > 0) {
        wire_put_number(out, (unsigned)(facts->exit + 1));
        wire_put_number(out, (unsigned)facts->signal);
        wire_put_number(out, (uint64_t)facts->elapsed);
        wire_put_number(out, facts->max_rss);
        wire_put_number(out, facts->bytes_in);
        wire_put_number(out, facts->bytes_out);
        wire_put_text(out, facts->host);
        wire_put_bytes(out, facts->log, facts->log_size);
    }
    if (file->standing.state == STATE_INTENT) {
        wire_put_number(out, file->intent.swap);
        wire_put_number(out, file->intent.replacement_hash);
        wire_put_number(out, file->intent.new_count);
        for (size_t i = 0; i < file->intent.new_count; i++)
            wire_put_number(out, file->intent.new_hashes[i]);
    }
}

void record_encode(const struct record *record, struct buf *out) {
    wire_put_number(out, record->kind);
    if (record->kind == RECORD_JOB)
        encode_job(&record->job, out);
    else if (record->kind == RECORD_LISTED)
        wire_put_number(out, record->ignored);
    else
        encode_standing(&record->file, out);
    if (record->kind == RECORD_FILE)
        encode_details(&record->file, out);
}

static unsigned number_up_to(struct wire *in, unsigned most) {
    uint64_t number = wire_number(in);
    in->bad |= number > most;
    return in->bad ? 0 : (unsigned)number;
}

static void decode_job(struct job_record *job, struct wire *in) {
    job->state_id = wire_number(in);
    job->reset = number_up_to(in, RESET_EVERYTHING);
    job->mode = number_up_to(in, MODE_DIRECT);
    job->indir = string_copy(wire_text(in));
    job->command = string_copy(wire_text(in));
    job->name_template = string_copy(wire_text(in));
    wire_texts(in, &job->fingerprints);
}

static void decode_standing(struct file_record *file, struct wire *in) {
    file->name = wire_text(in);
    file->standing.state = number_up_to(in, STATE_INTENT);
    file->standing.flags = number_up_to(in, FLAGS_STORED);
    file->standing.version.size = wire_number(in);
    file->standing.version.mtime = (int64_t)wire_number(in);
    file->standing.version.tag = wire_number(in);
    file->standing.hash = wire_number(in);
    in->bad |= path_escapes(file->name);
}

static void decode_details(struct file_record *file, struct wire *in) {
    struct attempt_facts *facts = &file->facts;
    wire_texts(in, &file->outputs);
    // Old outputs get removed, so no record may name anything outside its folder.
    for (size_t i = 0; i < file->outputs.count; i++)
        in->bad |= !file->outputs.items[i][0] || path_escapes(file->outputs.items[i]);
    facts->error = wire_text(in);
    facts->attempts = number_up_to(in, UINT32_MAX);
    if (facts->attempts > 0) {
        facts->exit = (int)number_up_to(in, 256) - 1;
        facts->signal = (int)number_up_to(in, 255);
        facts->elapsed = (int64_t)wire_number(in);
        facts->max_rss = wire_number(in);
        facts->bytes_in = wire_number(in);
        facts->bytes_out = wire_number(in);
        facts->host = wire_text(in);
        facts->log = wire_bytes(in, &facts->log_size);
    }
    if (file->standing.state == STATE_INTENT) {
        file->intent.swap = number_up_to(in, SWAP_REMOVE);
        file->intent.replacement_hash = wire_number(in);
        file->intent.new_count = number_up_to(in, (unsigned)file->outputs.count);
        file->intent.new_hashes = memory_zeroed(file->intent.new_count, sizeof(uint64_t));
        for (size_t i = 0; i < file->intent.new_count; i++)
            file->intent.new_hashes[i] = wire_number(in);
    }
}

bool record_decode(struct record *record, const void *bytes, size_t size) {
    struct wire in = wire_over(bytes, size);
    *record = (struct record){.kind = number_up_to(&in, RECORD_LISTED)};
    if (record->kind == RECORD_JOB)
        decode_job(&record->job, &in);
    else if (record->kind == RECORD_LISTED)
        record->ignored = wire_number(&in);
    else
        decode_standing(&record->file, &in);
    if (record->kind == RECORD_FILE)
        decode_details(&record->file, &in);
    return record->kind != 0 && !in.bad && in.at == in.end;
}

const char *record_peek_name(const void *bytes, size_t size) {
    struct wire in = wire_over(bytes, size);
    uint64_t kind = wire_number(&in);
    return kind == RECORD_FILE || kind == RECORD_MARK ? wire_text(&in) : "";
}

void record_release(struct record *record) {
    job_record_release(&record->job);
    strings_release(&record->file.outputs);
    free(record->file.intent.new_hashes);
    record->file.intent.new_hashes = NULL;
}

void job_record_copy(struct job_record *to, const struct job_record *from) {
    job_record_release(to);
    *to = (struct job_record){.state_id = from->state_id,
                              .mode = from->mode,
                              .indir = string_copy(from->indir),
                              .command = string_copy(from->command),
                              .name_template = string_copy(from->name_template)};
    for (size_t i = 0; i < from->fingerprints.count; i++)
        strings_add(&to->fingerprints, from->fingerprints.items[i]);
}

void job_record_release(struct job_record *job) {
    free(job->indir);
    free(job->command);
    free(job->name_template);
    strings_release(&job->fingerprints);
    *job = (struct job_record){0};
}
