// The thread that gathers results into batches, so that many files share the cost of each sync.
#pragma once

#include "commit/result.h"

struct committer {
    struct run *run;
    struct thread thread;
    pthread_mutex_t mutex;
    pthread_cond_t due;
    pthread_cond_t room;
    struct result *first;
    struct result **last;
    size_t count;
    uint64_t bytes;
    bool cheap; // a batch takes no journal segment of its own
    bool closed;
};

MUST_CHECK int committer_start(struct committer *committer, struct run *run, struct error *err);
// Takes over the result. Waits while a full batch is waiting, which bounds the space that staged files take.
void committer_submit(struct committer *committer, struct result *result);
// Commits what is left.
void committer_finish(struct committer *committer);
