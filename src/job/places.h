// INDIR and OUTDIR, opened, and how they lie to each other.
#pragma once

#include "job/job.h"

#define SUCCESS_MARK "_SUCCESS"

struct places {
    struct store *input;
    struct store *output;
    struct store *target; // where results go: one of the two
    char *only;           // the input's name, when INDIR is one file; `input` is then its folder
    char *indir;          // INDIR's address
    // Where one lies inside the other, its name there. Otherwise NULL.
    const char *outdir_in_input;
    const char *indir_in_output;
};

// Close the places even if this fails.
MUST_CHECK int places_open(struct places *places, const struct job *job, const struct latch *cancel, struct error *err);
// Fails if the target store can have no such name.
MUST_CHECK int places_check_spelling(const struct places *places, const char *name, struct error *err);
// Fails if a result may not have this name in the target.
MUST_CHECK int places_check_result(const struct places *places, const char *name, struct error *err);
// The lanes of the store that has more.
unsigned places_lanes(const struct places *places);
void places_close(struct places *places);
