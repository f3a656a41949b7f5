#include "job/places.h"

#include "base/memory.h"
#include "base/path.h"
#include "store/address.h"

#include <stdlib.h>
#include <string.h>

static int open_input(struct places *places, const struct job *job, const struct latch *cancel, struct file_info *info,
                      struct error *err) {
    if (store_open(job->indir, cancel, &places->input, err) || places->input->ops->stat(places->input, "", info, err))
        return -1;
    if (info->kind == FILE_ABSENT)
        return error_set(err, ERROR_FATAL, "INDIR '%s' does not exist", job->indir);
    if (info->kind == FILE_OTHER)
        return error_set(err, ERROR_FATAL, "INDIR '%s' is neither a folder nor a regular file", job->indir);
    if (info->kind == FILE_REGULAR && job->files_from)
        return error_set(err, ERROR_FATAL, "--files-from needs INDIR to be a folder, and '%s' is a file", job->indir);
    if (info->kind == FILE_REGULAR && store_open_parent(&places->input, &places->only, err))
        return -1;
    places->indir = path_join(places->input->address, places->only ? places->only : "");
    return 0;
}

int places_open(struct places *places, const struct job *job, const struct latch *cancel, struct error *err) {
    struct file_info in, out;
    *places = (struct places){0};
    if (open_input(places, job, cancel, &in, err) || store_open(job->outdir, cancel, &places->output, err) ||
        places->output->ops->stat(places->output, "", &out, err))
        return -1;
    places->target = mode_is_in_place(job->mode) ? places->input : places->output;
    places->input->no_sync = places->output->no_sync = job->no_sync;
    // The tags also catch one folder that is mounted in two places.
    if (strcmp(places->indir, places->output->address) == 0 || (in.version.tag && in.version.tag == out.version.tag))
        return error_set(err, ERROR_FATAL,
                         "OUTDIR is INDIR. To change files where they are, use --in-place, "
                         "with another folder as OUTDIR for the state");
    if (out.kind != FILE_ABSENT && out.kind != FILE_FOLDER)
        return error_set(err, ERROR_FATAL, "OUTDIR '%s' is not a folder", job->outdir);
    if (job->mode == MODE_DIRECT && !places->input->path)
        return error_set(err, ERROR_FATAL, "--in-place=direct needs INDIR on a mounted file system");
    if (job->mode == MODE_IN_PLACE && places->input->replaces_in_steps)
        return error_set(err, ERROR_FATAL,
                         "--in-place needs a file system that replaces a file in one step, as HDFS does; '%s' is not "
                         "known to. Use --edit",
                         job->indir);
    places->outdir_in_input = places->only ? NULL : path_below(places->indir, places->output->address);
    places->indir_in_output = path_below(places->output->address, places->indir);
    return 0;
}

int places_check_spelling(const struct places *places, const char *name, struct error *err) {
    const struct store *target = places->target;
    const char *flaw = target->ops->name_flaw ? target->ops->name_flaw(target, name) : NULL;
    return flaw ? error_set(err, ERROR_FILE, "its output can't be named '%s': %s", name, flaw) : 0;
}

int places_check_result(const struct places *places, const char *name, struct error *err) {
    bool in_place = places->target == places->input;
    const char *other = in_place ? places->outdir_in_input : places->indir_in_output;
    if (other && path_below(other, name))
        return error_set(err, ERROR_FILE, "its output '%s' would lie inside %s", name, in_place ? "OUTDIR" : "INDIR");
    if (strlen(name) > NAME_LIMIT)
        return error_set(err, ERROR_FILE, "its output's name is longer than %d bytes", NAME_LIMIT);
    if (places_check_spelling(places, name, err))
        return -1;
    if (!in_place && places->output->marks_success && path_below(SUCCESS_MARK, name))
        return error_set(err, ERROR_FILE, "its output can't be named '%s', which marks a finished OUTDIR", name);
    if (name[0] != '.')
        return 0;
    char *top = string_format("%.*s", (int)strcspn(name, "/"), name);
    bool reserved = name_is_ours(top);
    free(top);
    return reserved ? error_set(err, ERROR_FILE, "its output '%s' would lie in mapstream's own folder", name) : 0;
}

unsigned places_lanes(const struct places *places) {
    return places->input->lanes > places->target->lanes ? places->input->lanes : places->target->lanes;
}

void places_close(struct places *places) {
    store_close(places->input);
    store_close(places->output);
    free(places->only);
    free(places->indir);
    *places = (struct places){0};
}
