// libmapstream-warm.so is preloaded into a program's first process, and parks a copy of it: see docs/warm.md.
//
// It is linked to be initialised first. So the copy is made when the loader has mapped and relocated everything, and
// before any constructor has run, even the C library's. Each process then runs all of the program's code for itself.
#include "preload/kernel.h"
#include "preload/park.h"
#include "preload/text.h"

#include <elf.h>
#include <stdint.h>

enum { ADDED_VARIABLES = 2 };

// The first of the variables that the keeper added, or NULL.
static char **find_added(char **variables) {
    for (; variables && variables[0] && variables[1]; variables++) {
        if (text_after(variables[0], "LD_PRELOAD=") && text_after(variables[1], WARM_SOCKET_VARIABLE))
            return variables;
    }
    return NULL;
}

static int read_socket(const char *variable) {
    int socket = 0;
    for (const char *digit = text_after(variable, WARM_SOCKET_VARIABLE); *digit; digit++)
        socket = socket * 10 + (*digit - '0');
    return socket;
}

static void drop_added(char **added) {
    while ((added[0] = added[ADDED_VARIABLES]))
        added++;
    // Some runtimes look for the auxiliary vector just past the end, so the gap becomes an entry of it.
    added[1] = (char *)AT_IGNORE; // NOLINT(performance-no-int-to-ptr)
}

static void hide_added(char **added, char **variables) {
    char *texts[ADDED_VARIABLES] = {added[0], added[1]};
    // A constructor that overtook us may have had the C library copy the array.
    char **copied = environ == variables ? NULL : find_added(environ);
    if (copied)
        drop_added(copied);
    drop_added(added);
    for (int i = 0; i < ADDED_VARIABLES; i++) {
        for (char *at = texts[i]; *at; at++)
            *at = '\0';
    }
}

static enum warm_refusal examine(struct self *self, const char *end_of_variables) {
    if (!self_survey(self))
        return WARM_UNSUPPORTED;
    self->layout.env_end = (uintptr_t)end_of_variables;
    if (!self_show(self))
        return WARM_UNSUPPORTED;
    if (self->threads > 1)
        return WARM_THREADS;
    // The loader lets only one library go first. The C library's constructor sets this.
    return environ ? WARM_OVERTAKEN : WARM_ACCEPTED;
}

// glibc gives constructors the arguments of main.
__attribute__((constructor)) static void enter(int count, char **arguments) {
    struct self self;
    char **variables = arguments + count + 1, **added = find_added(variables);
    if (!added)
        return;
    int socket = read_socket(added[1]);
    enum warm_refusal refusal = examine(&self, added[0]);
    hide_added(added, variables);
    long parked = refusal == WARM_ACCEPTED ? self_copy(&self) : -1;
    if (parked == 0)
        park(socket, &self, arguments, variables);
    else if (refusal == WARM_ACCEPTED)
        park_tell(socket, (struct warm_news){NEWS_PARKED, parked > 0 ? (int32_t)parked : 0});
    else
        park_tell(socket, (struct warm_news){NEWS_REFUSED, (int32_t)refusal});
    KERNEL(close, socket);
}
