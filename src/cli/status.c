#include "cli/status.h"

#include "cli/describe.h"
#include "cluster/ticket.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum status { STATUS_DONE, STATUS_FAILED, STATUS_PENDING, STATUS_STALE, STATUS_COUNT };
enum { LOG_LINES = 10 };

static const char *const NAMES[STATUS_COUNT] = {"done", "failed", "pending", "stale"};

static enum status classify(const struct entry *entry) {
    if (entry->flags & FLAG_STALE)
        return STATUS_STALE;
    return entry->state == STATE_DONE ? STATUS_DONE : entry->state == STATE_FAILED ? STATUS_FAILED : STATUS_PENDING;
}

const char *status_of(const struct entry *entry) {
    return NAMES[classify(entry)];
}

static bool has_failed(const struct entry *entry) {
    return classify(entry) == STATUS_FAILED;
}

static void print_failures(const struct journal *journal) {
    struct entry **entries = index_sorted(&journal->index, has_failed);
    for (struct entry **entry = entries; *entry; entry++) {
        struct record record;
        struct buf lines = {0};
        journal_recall(journal, *entry, &record);
        buf_add_text(&lines, "failed: ");
        describe_failure(&lines, &record.file);
        buf_add_char(&lines, '\n');
        describe_log(&lines, &record.file.facts, LOG_LINES);
        fputs(buf_text(&lines), stdout);
        buf_release(&lines);
        record_release(&record);
    }
    free(entries);
}

static void print_activity(const struct journal *journal) {
    bool live = lease_is_live(journal->store), listed = journal->index.listed;
    struct ticket ticket;
    struct error unknown;
    struct buf job = {0};
    if (live)
        puts(listed ? "A run is in progress." : "A run is in progress, and its listing has not ended.");
    else if (!listed)
        puts("The last run stopped before its listing ended, so more files may be pending.");
    if (ticket_load(&ticket, journal->store, &unknown) == 0 && ticket.engine) {
        char *text = string_format("%s job %s", ticket.engine, ticket.id);
        describe_text(&job, text);
        printf(live ? "It has the %s.\n" : "The %s has no driver, and may run on. The same line attaches to it.\n",
               job.data);
        free(text);
    }
    buf_release(&job);
    ticket_release(&ticket);
}

enum exit_code status_print(const struct journal *journal) {
    const struct index *index = &journal->index;
    uint64_t counts[STATUS_COUNT] = {0};
    size_t cursor = 0;
    for (const struct entry *entry; (entry = index_next(index, &cursor));)
        counts[classify(entry)] += entry->state != STATE_UNKNOWN;
    for (enum status status = 0; status < STATUS_COUNT; status++)
        printf("%" PRIu64 " %s, ", counts[status], NAMES[status]);
    printf("%" PRIu64 " ignored\n", index->ignored);
    print_activity(journal);
    if (journal->damaged)
        puts("The journal is damaged, so some files may be missing here, or shown as pending.");
    if (counts[STATUS_FAILED] > 0)
        print_failures(journal);
    bool complete = index->listed && !journal->damaged && counts[STATUS_FAILED] + counts[STATUS_PENDING] == 0;
    return complete ? EXIT_ALL_DONE : EXIT_SOME_LEFT;
}
