#include "attempt/attempt.h"

#include "attempt/guard.h"
#include "attempt/harvest.h"
#include "attempt/pump.h"
#include "attempt/setup.h"

#include <errno.h>
#include <string.h>

// The journal keeps a log for every file, so that of a success is shorter.
enum { SUCCESS_LOG_LIMIT = 1024 };

static int take_slot(struct attempt *attempt, struct error *err) {
    const struct run *run = attempt->run;
    if (!attempt->slot)
        attempt->slot = slots_take(attempt->slots);
    // --max-failures lets a file that has begun have its retries.
    if (attempt->number == 1 ? run_is_halted(run) : run->cancel->set)
        return error_set(err, ERROR_CANCELLED, "not started");
    return 0;
}

// If we die while the command has the original, this record is what remains.
static int record_risk(struct attempt *attempt, struct error *err) {
    struct file_record lost = attempt->result->file;
    lost.standing.state = STATE_FAILED;
    lost.standing.flags |= FLAG_UNDERWAY;
    lost.facts.error = ATTEMPT_LOST;
    ledger_extend_file(&attempt->run->ledger, &lost);
    return ledger_flush(&attempt->run->ledger, true, err);
}

static int execute(struct attempt *attempt, struct outcome *outcome, struct error *err) {
    const struct job *job = attempt->run->job;
    const struct bindings bindings = {attempt->result->file.name, attempt->input_path, attempt->output_path};
    struct pipeline pipeline = {.timeout = job->timeout, .fds = {-1, -1, -1}};
    command_bind(&job->command, &bindings, &pipeline);
    strings_adopt(&pipeline.variables, string_format("MAPSTREAM_ATTEMPT=%u", attempt->number));
    strings_adopt(&pipeline.variables, string_format("MAPSTREAM_SLOT=%u", attempt->slot->number));
    warmth_apply(&attempt->slots->warmth, &pipeline);
    int status = pump_run(&attempt->slot->keeper, &pipeline, attempt->input_path ? NULL : &attempt->input,
                          attempt->output.store ? &attempt->output : NULL, outcome, err);
    pipeline_release(&pipeline);
    // A worker that also fetches or uploads needs whichever CPU is free.
    if (places_lanes(&attempt->run->places) == 0)
        home_settle(attempt->slot->keeper.home);
    if (status == 0)
        warmth_learn(&attempt->slots->warmth, outcome);
    return status;
}

static void keep_log(struct result *result, const struct outcome *outcome, size_t limit) {
    size_t size = outcome->log_size < limit ? outcome->log_size : limit;
    if (size == 0)
        return;
    result->log = memcpy(memory_zeroed(size + 1, 1), outcome->log + outcome->log_size - size, size);
    result->file.facts.log = result->log;
    result->file.facts.log_size = size;
}

static bool log_mentions(const struct outcome *outcome, int code) {
    const char *text = strerrordesc_np(code);
    return memmem(outcome->log, outcome->log_size, text, strlen(text)) != NULL;
}

// The command wrote straight to the disk, and may have ignored a full one and exited with 0.
static int check_space(const struct attempt *attempt, const struct outcome *outcome, bool failed, struct error *err) {
    const struct area *area = attempt->run->workspace.work;
    // A remote output went through our own hands.
    if (attempt->run->job->mode == MODE_DIRECT || !area->store->ops->check_space)
        return 0;
    enum space_hint hint = !failed ? CHILD_SUCCEEDED : log_mentions(outcome, ENOSPC) ? CHILD_COMPLAINED : CHILD_FAILED;
    return area->store->ops->check_space(area->store, area->folder, hint, err);
}

static int judge(struct attempt *attempt, const struct outcome *outcome, struct error *err) {
    struct attempt_facts *facts = &attempt->result->file.facts;
    struct verdict verdict;
    bool failed = command_judge(&attempt->run->job->command, outcome, &verdict, err) != 0;
    facts->exit = verdict.exit;
    facts->signal = verdict.signal;
    facts->elapsed = outcome->elapsed;
    facts->max_rss = outcome->max_rss;
    keep_log(attempt->result, outcome, failed ? LOG_LIMIT : SUCCESS_LOG_LIMIT);
    if (failed && err->class == ERROR_CANCELLED)
        return -1;
    // No slot waits for the network.
    if (!failed && !attempt->run->places.input->path)
        slots_give(attempt->slots, &attempt->slot);
    // Either of these matters more than how the command ended.
    return guard_check(attempt, err) || check_space(attempt, outcome, failed, err) || failed ? -1 : 0;
}

static int run_command(struct attempt *attempt, struct error *err) {
    struct outcome outcome;
    if (execute(attempt, &outcome, err) || judge(attempt, &outcome, err))
        return -1;
    slots_give(attempt->slots, &attempt->slot);
    return harvest_result(attempt, err);
}

static int run_on_original(struct attempt *attempt, struct error *err) {
    // No rename shuts this mode out. Either a successor finds the record, or we find the staging folder gone.
    if (record_risk(attempt, err) || workspace_is_lost(&attempt->run->workspace, err))
        return -1;
    if (run_command(attempt, err) == 0)
        return 0;
    // Only the user may decide to run it again on such a file.
    if (err->class != ERROR_FATAL)
        error_fill(err, ERROR_FILE, "%s; the file may be half changed", err->message);
    return -1;
}

int attempt_run(struct attempt *attempt, struct error *err) {
    attempt->result->file.facts.attempts = attempt->number;
    int status = setup_prepare(attempt, err) || take_slot(attempt, err) ? -1 : 0;
    if (status == 0)
        status = attempt->run->job->mode == MODE_DIRECT ? run_on_original(attempt, err) : run_command(attempt, err);
    setup_release(attempt);
    return status;
}
