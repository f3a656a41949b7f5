#include "commit/committer.h"

#include "base/clock.h"
#include "commit/batch.h"

#define BATCH_WAIT (200 * MILLISECOND)
// Where each batch takes a segment of its own.
#define LONG_BATCH_WAIT (2 * SECOND)
enum { BATCH_FILES = 1024, BATCH_BYTES = 32 << 20 };
// No command runs beside the last batch, so it had better be small. Towards the end, a batch is due when it has a
// quarter as many files as are left.
enum { LATE_BATCH_FILES = 64, LATE_BATCH_SHARE = 4 };

static bool is_full(const struct committer *committer) {
    return committer->count >= BATCH_FILES || committer->bytes >= BATCH_BYTES;
}

static bool is_due(const struct committer *committer) {
    return is_full(committer) || (committer->cheap && committer->count >= LATE_BATCH_FILES &&
                                  committer->count >= backlog_left(&committer->run->backlog) / LATE_BATCH_SHARE);
}

// Returns false with the last batch.
static bool take_batch(struct committer *committer, struct result **batch) {
    int64_t wait = committer->cheap ? BATCH_WAIT : LONG_BATCH_WAIT;
    pthread_mutex_lock(&committer->mutex);
    for (int64_t deadline = clock_now() + wait; !committer->closed && !is_due(committer) && clock_now() < deadline;)
        clock_wait_until(&committer->due, &committer->mutex, deadline);
    *batch = committer->first;
    committer->first = NULL;
    committer->last = &committer->first;
    committer->count = committer->bytes = 0;
    bool more = !committer->closed;
    pthread_cond_broadcast(&committer->room);
    pthread_mutex_unlock(&committer->mutex);
    return more;
}

static void drop_batch(const struct run *run, struct result *batch) {
    for (struct result *next; batch; batch = next) {
        next = batch->next;
        result_free(run, batch);
    }
}

static void *commit_batches(void *context) {
    struct committer *committer = context;
    struct run *run = committer->run;
    for (bool more = true; more;) {
        struct result *batch;
        struct error err;
        more = take_batch(committer, &batch);
        // A command may answer TERM by exiting with 0, halfway through its output.
        if (batch && run_was_cut_short(run))
            drop_batch(run, batch);
        else if (batch)
            batch_commit(run, batch);
        else if (ledger_flush(&run->ledger, false, &err)) // so that --status sees what is pending or has failed
            run_break(run, &err);
    }
    return NULL;
}

int committer_start(struct committer *committer, struct run *run, struct error *err) {
    *committer = (struct committer){.run = run,
                                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                                    .due = PTHREAD_COND_INITIALIZER,
                                    .room = PTHREAD_COND_INITIALIZER,
                                    .last = &committer->first,
                                    .cheap = run->ledger.chain.flushes};
    return thread_start(&committer->thread, commit_batches, committer, err);
}

void committer_submit(struct committer *committer, struct result *result) {
    pthread_mutex_lock(&committer->mutex);
    while (is_full(committer))
        pthread_cond_wait(&committer->room, &committer->mutex);
    *committer->last = result;
    committer->last = &result->next;
    committer->count += result->staged.count > 1 ? result->staged.count : 1;
    committer->bytes += result->file.facts.bytes_out;
    if (is_due(committer))
        pthread_cond_signal(&committer->due);
    pthread_mutex_unlock(&committer->mutex);
}

void committer_finish(struct committer *committer) {
    pthread_mutex_lock(&committer->mutex);
    committer->closed = true;
    pthread_cond_signal(&committer->due);
    pthread_mutex_unlock(&committer->mutex);
    thread_join(&committer->thread);
}
