#include "attempt/slots.h"

#include <stdlib.h>

enum { AHEAD_BYTES = 64 << 20 };

void slots_open(struct slots *slots, unsigned count, struct run *run) {
    *slots = (struct slots){.mutex = PTHREAD_MUTEX_INITIALIZER,
                            .freed = PTHREAD_COND_INITIALIZER,
                            .room = PTHREAD_COND_INITIALIZER,
                            .all = memory_zeroed(count, sizeof *slots->all),
                            .count = count};
    warmth_open(&slots->warmth, run);
    for (unsigned i = count; i-- > 0;) {
        struct keeper keeper = {.environment = run->job->environment.items, .cancel = run->cancel};
        // Cold starts gain nothing from it: exec picks a CPU afresh.
        if (slots->warmth.stages)
            keeper.home = home_choose(i, count);
        slots->all[i] = (struct slot){i, keeper, slots->free};
        slots->free = &slots->all[i];
    }
}

void slots_admit(struct slots *slots, uint64_t size) {
    pthread_mutex_lock(&slots->mutex);
    while (slots->admitted > slots->count && slots->admitted_bytes + size > AHEAD_BYTES)
        pthread_cond_wait(&slots->room, &slots->mutex);
    slots->admitted++;
    slots->admitted_bytes += size;
    pthread_mutex_unlock(&slots->mutex);
}

void slots_dismiss(struct slots *slots, uint64_t size) {
    pthread_mutex_lock(&slots->mutex);
    slots->admitted--;
    slots->admitted_bytes -= size;
    pthread_cond_broadcast(&slots->room);
    pthread_mutex_unlock(&slots->mutex);
}

// The link to a free slot at this thread's home, or else to the first free one.
static struct slot **choose_free(struct slots *slots) {
    for (struct slot **link = &slots->free; *link; link = &(*link)->next_free) {
        if (home_is_ours((*link)->keeper.home))
            return link;
    }
    return &slots->free;
}

struct slot *slots_take(struct slots *slots) {
    pthread_mutex_lock(&slots->mutex);
    while (!slots->free || slots->pauses > 0)
        pthread_cond_wait(&slots->freed, &slots->mutex);
    struct slot **link = choose_free(slots), *slot = *link;
    *link = slot->next_free;
    pthread_mutex_unlock(&slots->mutex);
    return slot;
}

void slots_give(struct slots *slots, struct slot **slot) {
    if (!*slot)
        return;
    pthread_mutex_lock(&slots->mutex);
    (*slot)->next_free = slots->free;
    slots->free = *slot;
    pthread_mutex_unlock(&slots->mutex);
    pthread_cond_signal(&slots->freed);
    *slot = NULL;
}

void slots_pause(struct slots *slots) {
    pthread_mutex_lock(&slots->mutex);
    slots->pauses++;
    pthread_mutex_unlock(&slots->mutex);
}

void slots_resume(struct slots *slots) {
    pthread_mutex_lock(&slots->mutex);
    slots->pauses--;
    pthread_cond_broadcast(&slots->freed);
    pthread_mutex_unlock(&slots->mutex);
}

void slots_close(struct slots *slots) {
    for (unsigned i = 0; i < slots->count; i++)
        keeper_stop(&slots->all[i].keeper);
    warmth_close(&slots->warmth);
    free(slots->all);
}
