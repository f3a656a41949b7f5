#include "run/backlog.h"

#include <stdlib.h>

enum { BIG_FILE = 4 << 20 };

struct backlog_item {
    int64_t priority;
    struct entry *entry;
};

void backlog_init(struct backlog *backlog) {
    *backlog = (struct backlog){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void backlog_push(struct backlog *backlog, struct entry *entry, uint64_t size) {
    pthread_mutex_lock(&backlog->mutex);
    struct backlog_item item = {size >= BIG_FILE ? (int64_t)size : -(int64_t)backlog->pushed++, entry};
    backlog->heap = memory_grow(backlog->heap, &backlog->capacity, backlog->count + 1, sizeof item);
    size_t at = backlog->count++;
    for (; at > 0 && backlog->heap[(at - 1) / 2].priority < item.priority; at = (at - 1) / 2)
        backlog->heap[at] = backlog->heap[(at - 1) / 2];
    backlog->heap[at] = item;
    pthread_cond_signal(&backlog->changed);
    pthread_mutex_unlock(&backlog->mutex);
}

static struct entry *take_first(struct backlog *backlog) {
    struct backlog_item *heap = backlog->heap, last = heap[--backlog->count];
    struct entry *first = heap[0].entry;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < backlog->count; at = child) {
        child += child + 1 < backlog->count && heap[child + 1].priority > heap[child].priority;
        if (heap[child].priority <= last.priority)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

struct entry *backlog_pop(struct backlog *backlog) {
    pthread_mutex_lock(&backlog->mutex);
    while (backlog->count == 0 && !backlog->closed && !backlog->halted)
        pthread_cond_wait(&backlog->changed, &backlog->mutex);
    struct entry *entry = backlog->count > 0 && !backlog->halted ? take_first(backlog) : NULL;
    pthread_mutex_unlock(&backlog->mutex);
    return entry;
}

size_t backlog_left(struct backlog *backlog) {
    pthread_mutex_lock(&backlog->mutex);
    size_t left = backlog->closed ? backlog->count : SIZE_MAX;
    pthread_mutex_unlock(&backlog->mutex);
    return left;
}

void backlog_close(struct backlog *backlog) {
    pthread_mutex_lock(&backlog->mutex);
    backlog->closed = true;
    pthread_cond_broadcast(&backlog->changed);
    pthread_mutex_unlock(&backlog->mutex);
}

void backlog_halt(struct backlog *backlog) {
    backlog->halted = true;
    backlog_close(backlog);
}

void backlog_release(struct backlog *backlog) {
    free(backlog->heap);
    backlog->heap = NULL;
}
