// Has the kernel read small inputs shortly before their turn. Millions of files don't stay in the page cache, and each
// command would otherwise begin by waiting for the disk.
#pragma once

#include "base/thread.h"
#include "run/run.h"

// Does nothing unless INDIR is on a mounted file system.
MUST_CHECK int read_ahead_start(struct thread *thread, struct run *run, struct error *err);
// For when the backlog is drained, or the run is halted.
void read_ahead_stop(struct thread *thread, struct run *run);
