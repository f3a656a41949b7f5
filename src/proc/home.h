// A slot's home is the one CPU on which its keeper, its spares and the worker that feeds them run. Commands start
// there, and are free to leave.
//
// The steps of a file follow one another. Left to itself, the kernel wakes each on whichever CPU is idle just then, so
// that busy slots queue up on one CPU while another rests, and every step finds cold caches.
#pragma once

#include <stdbool.h>

struct home {
    bool exists;
    unsigned cpu;
};

// There is none while there are CPUs to spare: the kernel then knows better which are free.
struct home home_choose(unsigned slot, unsigned slot_count);
// Ties this thread to the home, if that exists.
void home_settle(struct home home);
// Whether this thread is tied to that home.
bool home_is_ours(struct home home);
// Gives this thread the CPUs that it had before.
void home_leave(void);
// The same for its child after vfork, which must change none of the memory that they share.
void home_release_child(void);
