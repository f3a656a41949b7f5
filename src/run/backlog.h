// The inputs that wait for a slot. Big files come first, so that none is left to run alone at the end; the rest
// keep their order. It holds only pointers into the index, so the listing never has to wait for it.
#pragma once

#include "journal/index.h"

#include <pthread.h>

struct backlog {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct backlog_item *heap;
    size_t count;
    size_t capacity;
    uint64_t pushed;
    bool closed;
    atomic_bool halted;
};

void backlog_init(struct backlog *backlog);
void backlog_push(struct backlog *backlog, struct entry *entry, uint64_t size);
// Waits for the next input. NULL when there will be no more.
struct entry *backlog_pop(struct backlog *backlog);
// How many inputs are still to be popped, or SIZE_MAX while more may be pushed.
size_t backlog_left(struct backlog *backlog);
// Nothing more will be pushed.
void backlog_close(struct backlog *backlog);
// Nothing more will be popped.
void backlog_halt(struct backlog *backlog);
void backlog_release(struct backlog *backlog);
