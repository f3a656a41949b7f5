// A fork leaves out the pages of files that were only read, so each process would fault its way through the C library
// again.
#pragma once

// Has forks keep the pages that this process has used of the C library, the loader and this library.
void pages_pass_on(void);
