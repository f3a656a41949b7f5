#include "proc/launch.h"

#include "base/memory.h"
#include "proc/home.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

// Runs in the vfork child, on the parent's memory: no allocation.
static _Noreturn void become(const struct launch *launch) {
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, launch->group);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    home_release_child();
    for (int fd = 0; fd < 3; fd++) {
        if (launch->fds[fd] != fd && dup2(launch->fds[fd], fd) < 0)
            _exit(126);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    // Unlike execve, this runs a script with no #! line under sh.
    execvpe(launch->path, launch->arguments, launch->environment);
    int code = errno;
    char separator[] = ": ", newline[] = "\n", *name = launch->arguments[0], *cause = strerror(code);
    struct iovec parts[] = {{name, strlen(name)}, {separator, 2}, {cause, strlen(cause)}, {newline, 1}};
    _exit(writev(STDERR_FILENO, parts, COUNT_OF(parts)) > 0 && code == ENOENT ? 127 : 126);
}

// posix_spawn can't ask for a signal on the parent's death, and it resets every signal again for each child.
pid_t launch_cold(const struct launch *launch) {
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        become(launch); // NOLINT(clang-analyzer-unix.Vfork)
    return pid;
}
