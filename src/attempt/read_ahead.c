#include "attempt/read_ahead.h"

#include <fcntl.h>

// Once a command reads, the kernel keeps ahead of it unasked.
enum { FIRST_BYTES = 64 << 10 };

static void ask_for(struct store *input, const char *name) {
    struct reader reader;
    struct error left_to_the_attempt;
    if (store_open_reader(input, name, &reader, &left_to_the_attempt))
        return;
    posix_fadvise(reader.fd, 0, FIRST_BYTES, POSIX_FADV_WILLNEED);
    reader_close(&reader);
}

static void *keep_ahead(void *context) {
    struct run *run = context;
    for (struct entry *coming[BACKLOG_PREVIEW]; backlog_preview(&run->backlog, coming);) {
        for (size_t i = 0; i < BACKLOG_PREVIEW && !run_is_halted(run); i++)
            ask_for(run->places.input, coming[i]->name);
    }
    return NULL;
}

int read_ahead_start(struct thread *thread, struct run *run, struct error *err) {
    *thread = (struct thread){0};
    return run->places.input->path ? thread_start(thread, keep_ahead, run, err) : 0;
}

void read_ahead_stop(struct thread *thread, struct run *run) {
    // A signal ends the workers without a word to the backlog.
    if (run_is_halted(run))
        backlog_halt(&run->backlog);
    thread_join(thread);
}
