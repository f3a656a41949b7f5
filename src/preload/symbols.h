// The loader looks up each function at its first call, so each process would look up the same ones again.
#pragma once

// Binds the calls that the program and the C library make to glibc, as the loader would. All others stay lazy: unlike
// these they may be missing, come with a plug-in, or have a resolver that needs its library's constructor.
void symbols_bind_ahead(void);
