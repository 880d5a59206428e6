#include "netpolicy/copy/patch.h"

#include "base/file.h"
#include "netpolicy/copy/history.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Whether the patch of the files shows all that the commits bring. */
static bool is_in_files(const struct review *review, const struct history *history) {
    size_t committed = 0;
    vector_each (change, &review->changes)
        committed += change->history == history && change->is_committed;
    vector_each (tip, &history->tips)
        if (strcmp(tip->object, history->now.head) != 0)
            return false;
    return history->descends && committed == history->edits.count;
}

bool patch_append_commits(const struct review *review, bool is_stat, struct buffer *out,
                          struct error *error) {
    vector_each (history, &review->histories) {
        if (!history->tips.count)
            continue;
        vector_each (tip, &history->tips)
            buffer_append_format(out, "%s%s%s is at %.12s\n",
                                 review->histories.count > 1 ? history->repository->checkout : "",
                                 review->histories.count > 1 ? ": " : "", tip->name, tip->object);
        buffer_append_byte(out, '\n');
        const char *form = is_stat ? "--oneline" : is_in_files(review, history) ? "--stat" : "--cc";
        if (!history_git(review->copy, history,
                         GIT_WORDS("log", "--stdin", "--reverse", "--topo-order", form), history->revisions,
                         out, error))
            return false;
        if (history->commits.count)
            buffer_append_byte(out, '\n');
    }
    return true;
}

/* Git refuses a .git folder or a linked .gitmodules in a tree. The user must still see them, so their names
 * are put in parentheses. */
static void append_path(struct copy *copy, struct buffer *stream, const char *path, bool is_link) {
    AUTO_BUFFER struct buffer shown = {0};
    for (struct slice rest = slice_of(copy_shown_path(copy, path)), part;
         (part = slice_take_word(&rest, "/")).length;) {
        bool is_refused = slice_equals_any_case(part, SLICE(".git")) ||
                          (is_link && slice_equals_any_case(part, SLICE(".gitmodules")));
        buffer_append_format(&shown, is_refused ? "/(%.*s)" : "/%.*s", SLICE_ARGS(part));
    }
    copy_git_append_quoted(stream, buffer_string(&shown) + 1);
}

/* git-fast-import(1), "filemodify". */
static bool append_file(struct copy *copy, struct buffer *stream, const struct change *change,
                        const struct content *content, const char *side) {
    buffer_append_format(stream, "M %s inline ",
                         S_ISLNK(content->mode)    ? "120000"
                         : content->mode & S_IXUSR ? "755"
                                                   : "644");
    append_path(copy, stream, change->path, S_ISLNK(content->mode));
    if (content->file >= 0 && content->size <= CONTENT_TEXT_LIMIT) {
        buffer_append_format(stream, "\ndata %" PRIu64 "\n", content->size);
        return content_read(content, stream);
    }
    AUTO_FREE char *text = memory_format("(%" PRIu64 " bytes %s, not shown)\n", content->size, side);
    buffer_append_format(stream, "\ndata %zu\n%s", strlen(text), text);
    return true;
}

static bool write_side(const struct review *review, bool is_after, int file, struct error *error) {
    struct copy *copy = review->copy;
    const char *side = is_after ? "after" : "before";
    AUTO_BUFFER struct buffer stream = {0};
    buffer_append_format(&stream, "commit refs/heads/%s\ncommitter <> 0 +0000\ndata 0\n", side);
    vector_each (change, &review->changes) {
        if (change->ignored || change->is_folder || change->is_taken_back ||
            !(is_after ? change->after : change->before))
            continue;
        struct content content = copy_base(copy, change->before);
        AUTO_CLOSE int opened = is_after ? content_open(copy->trees, change->path, &content) : -1;
        if ((is_after && opened < 0) || !append_file(copy, &stream, change, &content, side) ||
            !descriptor_write(file, buffer_slice(&stream)))
            return fail(error, "cannot show %s: %m", copy_shown_path(copy, change->path));
        buffer_clear(&stream);
    }
    return descriptor_write(file, buffer_slice(&stream)) ||
           fail(error, "cannot write in %s: %m", copy->scratch);
}

bool patch_append_files(const struct review *review, bool is_stat, struct buffer *out, struct error *error) {
    struct copy *copy = review->copy;
    if (!review->changes.count)
        return true;
    const char *git = copy_git_make_scratch(copy, "patch", false, error);
    if (!git)
        return false;
    AUTO_CLOSE int stream =
        open(path_absolute(&copy->arena, git, "stream"), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (stream < 0)
        return fail(error, "cannot write in %s: %m", git);
    struct git_call importing = {.folder = git,
                                 .arguments =
                                     GIT_WORDS("-c", "fastimport.unpackLimit=0", "-c",
                                               "core.protectNTFS=false", "-c", "core.protectHFS=false", "-c",
                                               "pack.compression=0", "fast-import", "--quiet", "--depth=0"),
                                 .input_file = stream};
    struct git_call comparing = {
        .folder = git,
        .arguments = GIT_WORDS("diff-tree", "-r", "-M", is_stat ? "--stat" : "-p", "before", "after", "--")};
    return write_side(review, false, stream, error) && write_side(review, true, stream, error) &&
           lseek(stream, 0, SEEK_SET) == 0 && copy_git(copy, GIT_IN_SCRATCH, importing, NULL, error) &&
           copy_git(copy, GIT_IN_SCRATCH, comparing, out, error);
}
