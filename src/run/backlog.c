#include "run/backlog.h"

#include <stdlib.h>

enum { BIG_FILE = 4 << 20 };

struct big_file {
    uint64_t size;
    struct entry *entry;
};

void backlog_init(struct backlog *backlog) {
    *backlog = (struct backlog){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .advanced = PTHREAD_COND_INITIALIZER};
}

static void add_big(struct backlog *backlog, struct big_file file) {
    backlog->heap = memory_grow(backlog->heap, &backlog->heap_capacity, backlog->heap_count + 1, sizeof file);
    size_t at = backlog->heap_count++;
    for (; at > 0 && backlog->heap[(at - 1) / 2].size < file.size; at = (at - 1) / 2)
        backlog->heap[at] = backlog->heap[(at - 1) / 2];
    backlog->heap[at] = file;
}

static struct entry *take_biggest(struct backlog *backlog) {
    struct big_file *heap = backlog->heap, last = heap[--backlog->heap_count];
    struct entry *biggest = heap[0].entry;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < backlog->heap_count; at = child) {
        child += child + 1 < backlog->heap_count && heap[child + 1].size > heap[child].size;
        if (heap[child].size <= last.size)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return biggest;
}

static bool has_preview(const struct backlog *backlog) {
    return backlog->queued - backlog->previewed >= BACKLOG_PREVIEW;
}

static bool preview_is_due(const struct backlog *backlog) {
    return has_preview(backlog) && backlog->previewed - backlog->taken <= BACKLOG_PREVIEW;
}

static void add_small(struct backlog *backlog, struct entry *entry) {
    backlog->queue = memory_grow(backlog->queue, &backlog->queue_capacity, backlog->queued + 1, sizeof(struct entry *));
    backlog->queue[backlog->queued++] = entry;
    if (preview_is_due(backlog))
        pthread_cond_signal(&backlog->advanced);
}

static struct entry *take_small(struct backlog *backlog) {
    struct entry *entry = backlog->queue[backlog->taken++];
    if (backlog->previewed < backlog->taken)
        backlog->previewed = backlog->taken;
    if (preview_is_due(backlog))
        pthread_cond_signal(&backlog->advanced);
    return entry;
}

static size_t count_waiting(const struct backlog *backlog) {
    return backlog->heap_count + backlog->queued - backlog->taken;
}

void backlog_push(struct backlog *backlog, struct entry *entry, uint64_t size) {
    pthread_mutex_lock(&backlog->mutex);
    if (size >= BIG_FILE)
        add_big(backlog, (struct big_file){size, entry});
    else
        add_small(backlog, entry);
    pthread_cond_signal(&backlog->changed);
    pthread_mutex_unlock(&backlog->mutex);
}

struct entry *backlog_pop(struct backlog *backlog) {
    struct entry *entry = NULL;
    pthread_mutex_lock(&backlog->mutex);
    while (count_waiting(backlog) == 0 && !backlog->closed && !backlog->halted)
        pthread_cond_wait(&backlog->changed, &backlog->mutex);
    if (count_waiting(backlog) > 0 && !backlog->halted)
        entry = backlog->heap_count > 0 ? take_biggest(backlog) : take_small(backlog);
    pthread_mutex_unlock(&backlog->mutex);
    return entry;
}

bool backlog_preview(struct backlog *backlog, struct entry *coming[BACKLOG_PREVIEW]) {
    pthread_mutex_lock(&backlog->mutex);
    while (!backlog->halted && !preview_is_due(backlog) && (has_preview(backlog) || !backlog->closed))
        pthread_cond_wait(&backlog->advanced, &backlog->mutex);
    bool shown = !backlog->halted && preview_is_due(backlog);
    for (size_t i = 0; shown && i < BACKLOG_PREVIEW; i++)
        coming[i] = backlog->queue[backlog->previewed++];
    pthread_mutex_unlock(&backlog->mutex);
    return shown;
}

size_t backlog_left(struct backlog *backlog) {
    pthread_mutex_lock(&backlog->mutex);
    size_t left = backlog->closed ? count_waiting(backlog) : SIZE_MAX;
    pthread_mutex_unlock(&backlog->mutex);
    return left;
}

void backlog_close(struct backlog *backlog) {
    pthread_mutex_lock(&backlog->mutex);
    backlog->closed = true;
    pthread_cond_broadcast(&backlog->changed);
    pthread_cond_signal(&backlog->advanced);
    pthread_mutex_unlock(&backlog->mutex);
}

void backlog_halt(struct backlog *backlog) {
    backlog->halted = true;
    backlog_close(backlog);
}

void backlog_release(struct backlog *backlog) {
    free(backlog->heap);
    free(backlog->queue);
    backlog->heap = NULL;
    backlog->queue = NULL;
}
