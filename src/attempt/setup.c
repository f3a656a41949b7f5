#include "attempt/setup.h"

#include "base/io.h"
#include "base/path.h"
#include "run/freshness.h"
#include "run/naming.h"
#include "store/content.h"

#include <stdlib.h>

static int make_private_folder(struct run *run, const struct area *area, char **folder, struct error *err) {
    *folder = workspace_new_name(&run->workspace, area);
    return area->store->ops->make_folder(area->store, *folder, true, err);
}

// Replacing one name of a file would part it from its other names.
static int check_replaceable(struct attempt *attempt, struct error *err) {
    struct store *input = attempt->run->places.input;
    struct file_info info;
    if (input->ops->stat(input, attempt->result->file.name, &info, err))
        return -1;
    if (info.symlink)
        return error_set(err, ERROR_FILE, "it is a symbolic link, which --in-place leaves untouched");
    if (info.links > 1)
        return error_set(err, ERROR_FILE, "it has other hard links, so --in-place leaves it untouched");
    return 0;
}

// Hashes the file that the command will read, if a later run or the commit will need that.
static int note_content(struct attempt *attempt, struct store *store, const char *name, struct error *err) {
    const struct job *job = attempt->run->job;
    struct standing *standing = &attempt->result->file.standing;
    if (job->mode == MODE_DIRECT)
        return 0;
    if (job->mode == MODE_IN_PLACE || job->checksum || (standing->flags & FLAG_RACY))
        return content_hash(store, name, &standing->hash, err);
    return 0;
}

// Puts a copy of the input, under its own base name, alone in a new private folder.
static int copy_input(struct attempt *attempt, const struct area *area, char **folder, struct error *err) {
    const struct run *run = attempt->run;
    const char *name = attempt->result->file.name;
    if (make_private_folder(attempt->run, area, folder, err))
        return -1;
    char *copy = path_join(*folder, path_base(name));
    attempt->input_path = path_join(area->store->path, copy);
    // Under --edit the copy becomes an output.
    attempt->input.info.mode &= run->job->mode == MODE_EDIT ? ~io_umask() : ~0U;
    int status =
        content_copy(&attempt->input, area->store, copy, NULL, err) || note_content(attempt, area->store, copy, err);
    attempt->input.info.mode = attempt->result->original.mode;
    // Done now, the files that the command derives from the copy inherit them too.
    if (status == 0 && run->job->mode == MODE_IN_PLACE && area->store == run->places.input)
        status = area->store->ops->keep_attributes(area->store, name, copy, err);
    free(copy);
    return status ? -1 : 0;
}

static int prepare_input(struct attempt *attempt, struct error *err) {
    struct run *run = attempt->run;
    struct store *input = run->places.input;
    struct result *result = attempt->result;
    enum mode mode = run->job->mode;
    if (store_open_reader(input, result->file.name, &attempt->input, err))
        return -1;
    result->original = attempt->input.info;
    result->file.standing.version = result->original.version;
    result->file.facts.bytes_in = result->original.version.size;
    if (!mode_is_in_place(mode) && input->path && freshness_is_racy(&result->original.version))
        result->file.standing.flags |= FLAG_RACY;

    if (mode == MODE_IN_PLACE && check_replaceable(attempt, err))
        return -1;
    if (mode == MODE_EDIT || mode == MODE_IN_PLACE)
        return copy_input(attempt, run->workspace.work, &attempt->folder, err);
    if (job_uses(run->job, USES_INPUT_PATH) && !input->path)
        return copy_input(attempt, &run->workspace.scratch, &attempt->fetched, err);
    if (job_uses(run->job, USES_INPUT_PATH))
        attempt->input_path = path_join(input->path, result->file.name);
    return note_content(attempt, input, result->file.name, err);
}

static int prepare_output(struct attempt *attempt, struct error *err) {
    struct run *run = attempt->run;
    const struct area *work = run->workspace.work, *staging = &run->workspace.staging;
    if (naming_output(run, attempt->result->file.name, &attempt->output_name, err))
        return -1;
    if (!job_uses(run->job, USES_OUTPUT_PATH)) {
        attempt->result->litter = workspace_new_name(&run->workspace, staging);
        return store_stage(staging->store, attempt->result->litter, &(struct destination){attempt->output_name, NULL},
                           &attempt->output, err);
    }
    if (make_private_folder(run, work, &attempt->folder, err))
        return -1;
    char *name = path_join(attempt->folder, path_base(attempt->output_name));
    attempt->output_path = path_join(work->store->path, name);
    int status =
        job_uses(run->job, USES(PLACE_OUTDIR)) ? work->store->ops->make_folder(work->store, name, true, err) : 0;
    free(name);
    return status;
}

int setup_prepare(struct attempt *attempt, struct error *err) {
    if (prepare_input(attempt, err))
        return -1;
    return attempt->run->job->mode == MODE_READ ? prepare_output(attempt, err) : 0;
}

void setup_release(struct attempt *attempt) {
    const struct workspace *workspace = &attempt->run->workspace;
    reader_close(&attempt->input);
    writer_abandon(&attempt->output);
    if (attempt->folder)
        store_discard(workspace->work->store, attempt->folder, true);
    if (attempt->fetched)
        store_discard(workspace->scratch.store, attempt->fetched, true);
    char **texts[] = {&attempt->output_name, &attempt->folder, &attempt->fetched, &attempt->input_path,
                      &attempt->output_path};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        free(*texts[i]);
        *texts[i] = NULL;
    }
}
