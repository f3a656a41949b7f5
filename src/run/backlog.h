// The inputs that wait for a slot. Big files come first, so that none is left to run alone at the end; the rest
// keep their order. It holds only pointers into the index, so the listing never has to wait for it.
#pragma once

#include "journal/index.h"

#include <pthread.h>

enum { BACKLOG_PREVIEW = 64 };

struct backlog {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_cond_t advanced; // for the one thread that previews
    struct big_file *heap;
    size_t heap_count;
    size_t heap_capacity;
    struct entry **queue; // the small files, with taken <= previewed <= queued
    size_t taken;
    size_t previewed;
    size_t queued;
    size_t queue_capacity;
    bool closed;
    atomic_bool halted;
};

void backlog_init(struct backlog *backlog);
void backlog_push(struct backlog *backlog, struct entry *entry, uint64_t size);
// Waits for the next input. NULL when there will be no more.
struct entry *backlog_pop(struct backlog *backlog);
// Waits until a batch of small files that it has not shown is near its turn, and shows it. False when there will be no
// more whole batches.
bool backlog_preview(struct backlog *backlog, struct entry *coming[BACKLOG_PREVIEW]);
// How many inputs are still to be popped, or SIZE_MAX while more may be pushed.
size_t backlog_left(struct backlog *backlog);
// Nothing more will be pushed.
void backlog_close(struct backlog *backlog);
// Nothing more will be popped.
void backlog_halt(struct backlog *backlog);
void backlog_release(struct backlog *backlog);
