#include "netpolicy/copy/git.h"

#include "base/file.h"
#include "netpolicy/copy/confined.h"
#include "netpolicy/git/layout.h"

bool copy_git(struct copy *copy, enum git_place place, struct git_call call, struct buffer *output,
              struct error *error) {
    call.owner = copy->owner;
    if (place != GIT_ON_HOST)
        return confined_git(copy, place == GIT_IN_COPY, &call, output, error);
    struct git_run run;
    bool has_succeeded = git_start(&run, &call, error) && git_finish(&run, output, error);
    copy->git_status = run.capture.status;
    copy_act_as_owner(copy); /* starting git as the owner has reset our file system ids to root's */
    return has_succeeded;
}

bool copy_git_in(struct copy *copy, const struct repository *repository, struct git_call call,
                 struct buffer *output, struct error *error) {
    struct arena *arena = &copy->arena;
    call.folder = call.folder ? call.folder : repository->checkout;
    string_vector variables = {0};
    for (const char *const *variable = call.variables; variable && *variable; variable++)
        vector_push(arena, &variables, *variable);
    vector_push(arena, &variables, arena_format(arena, "GIT_DIR=%s", repository->git_folder));
    vector_push(arena, &variables, "GIT_WORK_TREE=.");
    vector_push(arena, &variables, NULL);
    call.variables = variables.items;
    return copy_git(copy, GIT_ON_HOST, call, output, error);
}

bool copy_git_make_folder(const char *path, bool is_sha256, struct slice head, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct slice config =
        is_sha256 ? SLICE("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n")
                  : SLICE("");
    return folder_make(path, 0777, error) &&
           file_write(path_absolute(&arena, path, "HEAD"), 0666, head, error) &&
           file_write(path_absolute(&arena, path, "config"), 0666, config, error);
}

const char *copy_git_make_scratch(struct copy *copy, const char *name, bool is_sha256, struct error *error) {
    const char *path = copy_make_scratch(copy, name, error);
    return path && copy_git_make_folder(path, is_sha256, SLICE("ref: refs/heads/none\n"), error) &&
                   folder_make(path_absolute(&copy->arena, path, "refs"), 0700, error) &&
                   folder_make(path_absolute(&copy->arena, path, "objects/pack"), 0700, error)
               ? path
               : NULL;
}

void copy_git_append_quoted(struct buffer *out, const char *path) {
    buffer_append_byte(out, '"');
    for (; *path; path++)
        if (ascii_is_control(*path) || *path == '"' || *path == '\\')
            buffer_append_format(out, "\\%03o", *path);
        else
            buffer_append_byte(out, *path);
    buffer_append_byte(out, '"');
}

const char *copy_git_alternate(struct copy *copy, const char *folder) {
    AUTO_BUFFER struct buffer quoted = {0};
    copy_git_append_quoted(&quoted, path_absolute(&copy->arena, folder, "objects"));
    return arena_format(&copy->arena, "GIT_ALTERNATE_OBJECT_DIRECTORIES=%s", buffer_string(&quoted));
}

const char *copy_git_tree(const struct repository *repository, const char *commit) {
    if (commit[0])
        return commit;
    return repository->is_sha256 ? "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
                                 : "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
}
