#include "proc/home.h"

#include <sched.h>

// Like the affinity itself, these belong to a thread.
static _Thread_local cpu_set_t inherited;
static _Thread_local struct home ours;

struct home home_choose(unsigned slot, unsigned slot_count) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || slot_count < (unsigned)CPU_COUNT(&allowed))
        return (struct home){0};
    unsigned before = slot % (unsigned)CPU_COUNT(&allowed), cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || before-- > 0)
        cpu++;
    return (struct home){true, cpu};
}

void home_settle(struct home home) {
    if (!home.exists || home_is_ours(home) || (!ours.exists && sched_getaffinity(0, sizeof inherited, &inherited)))
        return;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(home.cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) == 0)
        ours = home;
}

bool home_is_ours(struct home home) {
    return home.exists && ours.exists && home.cpu == ours.cpu;
}

void home_leave(void) {
    home_release_child();
    ours.exists = false;
}

void home_release_child(void) {
    if (ours.exists)
        sched_setaffinity(0, sizeof inherited, &inherited);
}
