#include "proc/keeper.h"

#include "base/io.h"
#include "proc/keeper_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// What the limit on open files was before we raised it, or 0. Limits belong to the whole process.
static rlim_t inherited_descriptor_limit;

int keeper_reserve_descriptors(size_t count, struct error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= count)
        return 0;
    inherited_descriptor_limit = limit.rlim_cur;
    limit.rlim_cur = count;
    if (setrlimit(RLIMIT_NOFILE, &limit))
        return error_set(err, ERROR_FATAL, "%zu open files are needed, and the limit (ulimit -n) is %llu", count,
                         (unsigned long long)limit.rlim_max);
    return 0;
}

// Returns 0 or an errno value.
static int spawn(struct keeper *keeper, int socket) {
    // A copy above the fixed numbers can't be overwritten on its way there.
    int cancel = fcntl(keeper->cancel->fd, F_DUPFD_CLOEXEC, KEEPER_CANCEL_FD + 1);
    if (cancel < 0)
        return errno;
    char name[] = KEEPER_NAME, limit[32], home[16];
    snprintf(home, sizeof home, "%d", keeper->home.exists ? (int)keeper->home.cpu : -1);
    snprintf(limit, sizeof limit, "%llu", (unsigned long long)inherited_descriptor_limit);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, KEEPER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, cancel, KEEPER_CANCEL_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn(&keeper->pid, "/proc/self/exe", &actions, &attributes, (char *[]){name, limit, home, NULL},
                           keeper->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    io_close(&cancel);
    return code;
}

static int start(struct keeper *keeper, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_system(err, errno, "can't make a socket pair");
    // The keeper gives its commands the CPUs that it inherits.
    home_leave();
    int code = spawn(keeper, ends[1]);
    io_close(&ends[1]);
    keeper->socket = ends[0];
    if (code == 0)
        return 0;
    io_close(&keeper->socket);
    keeper->pid = 0;
    error_fill_system(err, code, "can't start a helper process from /proc/self/exe");
    return err->class == ERROR_TRANSIENT ? -1 : error_escalate(err);
}

static int lost(struct keeper *keeper, struct error *err) {
    keeper_stop(keeper);
    return error_set(err, ERROR_FATAL, "the helper process that runs commands (" KEEPER_NAME ") has died");
}

int keeper_launch(struct keeper *keeper, const struct pipeline *pipeline, struct error *err) {
    if (keeper->pid == 0 && start(keeper, err))
        return -1;
    return protocol_send_pipeline(keeper->socket, pipeline) ? lost(keeper, err) : 0;
}

void keeper_cancel(struct keeper *keeper) {
    // If this fails the keeper is gone, which keeper_await reports.
    if (protocol_send_pipeline(keeper->socket, &(struct pipeline){.fds = {-1, -1, -1}}))
        shutdown(keeper->socket, SHUT_RDWR);
}

int keeper_await(struct keeper *keeper, struct outcome *outcome, struct error *err) {
    if (protocol_receive_outcome(keeper->socket, outcome))
        return lost(keeper, err);
    if (outcome->start_error)
        return error_system(err, outcome->start_error, "can't start a process");
    if (outcome->write_error)
        return error_system(err, outcome->write_error, "can't write the command's output");
    return 0;
}

void keeper_stop(struct keeper *keeper) {
    if (keeper->pid == 0)
        return;
    io_close(&keeper->socket);
    TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    keeper->pid = 0;
}
