#include "attempt/scheduler.h"

#include "attempt/attempt.h"
#include "attempt/read_ahead.h"
#include "base/retry.h"
#include "commit/committer.h"
#include "proc/cpus.h"

#include <signal.h>
#include <stdlib.h>

enum { DESCRIPTORS_PER_WORKER = 8, DESCRIPTORS_BESIDES = 32 };

struct scheduler {
    struct run *run;
    struct slots slots;
    struct committer committer;
    struct thread read_ahead;
};

static bool may_try_again(struct attempt *attempt, unsigned *faults, struct error *err) {
    const struct run *run = attempt->run;
    if (run->broken || run->cancel->set)
        return false;
    if (err->class != ERROR_FILE)
        return retry_after_fault(faults, run->cancel, err);
    // --retries is for the command. The store has given its answer.
    return err->code == 0 && attempt->number++ <= run->job->retries;
}

static void work_on(struct scheduler *scheduler, struct entry *entry) {
    struct run *run = scheduler->run;
    struct attempt attempt = {.run = run, .slots = &scheduler->slots, .number = 1};
    struct error err;
    for (unsigned faults = 0;; result_free(run, attempt.result)) {
        attempt.result = result_new(run, entry);
        if (attempt_run(&attempt, &err) == 0) {
            committer_submit(&scheduler->committer, attempt.result);
            return;
        }
        if (!may_try_again(&attempt, &faults, &err))
            break;
    }
    const struct attempt_facts *facts = &attempt.result->file.facts;
    if (!((facts->signal == SIGTERM || facts->exit == 128 + SIGTERM) && run_was_cut_short(run)))
        run_fail(run, &attempt.result->file, &err);
    result_free(run, attempt.result);
    slots_give(&scheduler->slots, &attempt.slot);
}

static void *work(void *context) {
    struct scheduler *scheduler = context;
    struct run *run = scheduler->run;
    for (struct entry *entry; !run_is_halted(run) && (entry = backlog_pop(&run->backlog));) {
        uint64_t size = entry->version.size;
        slots_admit(&scheduler->slots, size);
        work_on(scheduler, entry);
        slots_dismiss(&scheduler->slots, size);
    }
    return NULL;
}

// Those beyond the slots fetch and upload while the others' commands run.
static unsigned count_workers(const struct run *run) {
    return run->job->jobs + places_lanes(&run->places);
}

int scheduler_prepare(struct run *run, struct error *err) {
    struct job *job = run->job;
    if (job->jobs == 0)
        job->jobs = cpus_granted() < JOBS_LIMIT ? cpus_granted() : JOBS_LIMIT;
    if (keeper_reserve_descriptors(DESCRIPTORS_BESIDES + (size_t)count_workers(run) * DESCRIPTORS_PER_WORKER, err))
        return error_context(err, "-j %u", job->jobs);
    return command_resolve(&job->command, &job->environment, run->cancel, err) ? error_context(err, "COMMAND") : 0;
}

void scheduler_drain(struct run *run) {
    struct scheduler scheduler = {.run = run};
    struct error err;
    if (committer_start(&scheduler.committer, run, &err)) {
        run_break(run, &err);
        return;
    }
    unsigned worker_count = count_workers(run);
    struct thread *workers = memory_zeroed(worker_count, sizeof *workers);
    slots_open(&scheduler.slots, run->job->jobs, run);
    if (read_ahead_start(&scheduler.read_ahead, run, &err))
        run_break(run, &err);
    for (unsigned i = 0; i < worker_count && !run->broken; i++) {
        if (thread_start(&workers[i], work, &scheduler, &err))
            run_break(run, &err);
    }
    for (unsigned i = 0; i < worker_count; i++)
        thread_join(&workers[i]);
    read_ahead_stop(&scheduler.read_ahead, run);
    committer_finish(&scheduler.committer);
    slots_close(&scheduler.slots);
    free(workers);
}
