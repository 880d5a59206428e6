#include "base/file.h"
#include "base/folder.h"
#include "base/json_writer.h"
#include "init/builtins/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *type_of(mode_t mode) {
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "link" : "other";
}

static void describe(struct json_writer *json, const char *name, const struct stat *status) {
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "name"), name);
    json_write_string(JSON_KEY(json, "type"), type_of(status->st_mode));
    json_write_signed(JSON_KEY(json, "size"), status->st_size);
    json_write_number(JSON_KEY(json, "mode"), status->st_mode & ALLPERMS);
    json_write_signed(JSON_KEY(json, "modified"), status->st_mtime);
    json_end_object(json);
}

static bool print(struct buffer *text) {
    buffer_append_byte(text, '\n');
    return descriptor_write(STDOUT_FILENO, buffer_slice(text));
}

bool builtin_stat(char **arguments) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (stat(arguments[0], &status) < 0)
        return false;
    describe(&(struct json_writer){&text}, path_last_name(&arena, arguments[0]), &status);
    return print(&text);
}

bool builtin_list(char **arguments) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct json_writer json = {&text};
    entry_vector entries = {0};
    AUTO_CLOSE int folder = open(arguments[0], O_RDONLY | O_DIRECTORY);
    if (folder < 0 || !folder_read(&arena, folder, &entries))
        return false;
    entries_sort(&entries);
    json_begin_array(&json);
    vector_each (entry, &entries) {
        struct stat status;
        if (fstatat(folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            describe(&json, entry->name, &status);
        else if (errno != ENOENT) /* it was removed meanwhile */
            return false;
    }
    json_end_array(&json);
    return print(&text);
}
