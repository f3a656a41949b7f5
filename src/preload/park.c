#include "preload/park.h"

#include "preload/kernel.h"
#include "preload/locale.h"
#include "preload/symbols.h"

#include <sched.h>
#include <stdint.h>
#include <sys/socket.h>

enum { LARGEST_PAGE = 64 << 10 };

// The texts lie end to end, as after exec, which programs that change their title rely on.
struct packet {
    struct warm_request head;
    char texts[WARM_TEXT_LIMIT];
};

// /proc shows arguments only from anonymous memory, and a library's zeroed data begins in a page of its file.
static struct {
    char gap[LARGEST_PAGE];
    struct packet packet;
} storage;
static struct packet *const request = &storage.packet;

static uint32_t count_of(char **array) {
    uint32_t count = 0;
    while (array[count])
        count++;
    return count;
}

// The descriptors take the lowest free numbers, which are the standard ones.
static bool receive_request(int socket) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(3 * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof *request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    return KERNEL(recvmsg, socket, &message) > 0 && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
}

// Returns where the texts end.
static char *point_at_texts(char **array, char *text) {
    for (; *array; array++) {
        *array = text;
        while (*text++)
            continue;
    }
    return text;
}

bool park_tell(int socket, struct warm_news news) {
    struct msghdr message = {.msg_iov = &(struct iovec){&news, sizeof news}, .msg_iovlen = 1};
    return KERNEL(sendmsg, socket, &message, MSG_NOSIGNAL) > 0;
}

static bool take_request(int socket, struct self *self, char **arguments, char **variables) {
    // The loader has handed out these arrays' places and sizes, so only a request of the same shape fits.
    if (!receive_request(socket) || request->head.argument_count != count_of(arguments) ||
        request->head.variable_count != count_of(variables))
        return false;
    char *middle = point_at_texts(arguments, request->texts), *end = point_at_texts(variables, middle);
    self->layout.arg_start = (uintptr_t)request->texts;
    self->layout.arg_end = self->layout.env_start = (uintptr_t)middle;
    self->layout.env_end = (uintptr_t)end;
    return self_show(self) && park_tell(socket, (struct warm_news){NEWS_TAKEN, 0});
}

void park(int socket, struct self *self, char **arguments, char **variables) {
    uint64_t one = 1;
    long taken = KERNEL(eventfd2, 0);
    KERNEL(setpgid, 0, 0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        KERNEL(close, fd);
    symbols_bind_ahead();
    locale_load_ahead(variables);
    // That has grown the heap, and self_show would put its end back.
    self->layout.brk = (unsigned long)KERNEL(brk, 0);
    // Spares wait at the keeper's home, if it has one: see proc/home.h.
    static cpu_set_t own, keepers;
    bool moved = KERNEL(sched_getaffinity, 0, sizeof own, &own) > 0 &&
                 KERNEL(sched_getaffinity, KERNEL(getppid, 0), sizeof keepers, &keepers) > 0 &&
                 KERNEL(sched_setaffinity, 0, sizeof keepers, &keepers) == 0;
    long spare = -1;
    while (taken >= 0 && (spare = self_copy(self)) > 0 &&
           park_tell(socket, (struct warm_news){NEWS_SPARE, (int32_t)spare}) &&
           KERNEL(read, taken, &one, sizeof one) > 0)
        continue;
    if (spare != 0 || !take_request(socket, self, arguments, variables))
        KERNEL(exit_group, 0);
    KERNEL(write, taken, &one, sizeof one);
    KERNEL(close, taken);
    if (moved)
        KERNEL(sched_setaffinity, 0, sizeof own, &own);
}
