#include "proxy/keeper/token_store.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/json_writer.h"
#include "proxy/common/json.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PLAIN_VERSION = 1,
    PROFILE_VERSION = 2
};

static void write_token(const struct stored_token *token, struct buffer *out) {
    struct json_writer json = {out, .is_spaced = true};
    json_begin_object(&json);
    json_write_number(JSON_KEY(&json, "version"), token->profile[0] ? PROFILE_VERSION : PLAIN_VERSION);
    json_write_signed(JSON_KEY(&json, "created"), token->created);
    json_write_signed(JSON_KEY(&json, "expires"), token->expires);
    if (token->profile[0])
        json_write_string(JSON_KEY(&json, "profile"), token->profile);
    json_end_object(&json);
    buffer_append_byte(out, '\n');
}

bool token_store_add(const char *state, const struct stored_token *token, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *folder = arena_format(&arena, "%s/tokens", state);
    AUTO_BUFFER struct buffer content = {0};
    write_token(token, &content);
    if (!folder_make(folder, 0700, error))
        return false;
    /* Root may be acting for a proxy that runs as the folder's owner. */
    struct stat status;
    if (geteuid() == 0 && (stat(state, &status) < 0 || lchown(folder, status.st_uid, -1) < 0))
        return fail(error, "cannot give %s to the owner of %s: %m", folder, state);
    return file_publish(arena_format(&arena, "%s/%s", folder, token->digest.hex), buffer_slice(&content),
                        error);
}

bool token_store_remove(const char *state, const struct digest_text *digest, struct error *error) {
    AUTO_FREE char *folder = memory_format("%s/tokens", state);
    AUTO_FREE char *path = memory_format("%s/%s", folder, digest->hex);
    if (unlink(path) < 0 && errno != ENOENT)
        return fail(error, "cannot delete %s: %m", path);
    return folder_sync(folder, error);
}

bool token_store_has(const char *state, const struct digest_text *digest) {
    AUTO_FREE char *path = memory_format("%s/tokens/%s", state, digest->hex);
    return access(path, R_OK) == 0;
}

static bool read_token(struct arena *arena, const char *path, FILE *file, struct stored_token *token) {
    json_error_t problem;
    json_int_t version = 0;
    json_int_t created = 0;
    json_int_t expires = 0;
    json_t *root = json_loadf(file, 0, &problem);
    bool is_read = root && json_unpack_ex(root, &problem, 0, "{s:I, s:I, s:I}", "version", &version,
                                          "created", &created, "expires", &expires) == 0;
    token->profile = arena_format(arena, "%.*s", SLICE_ARGS(json_text(json_object_get(root, "profile"))));
    json_decref(root);
    token->created = (time_t)created;
    token->expires = (time_t)expires;
    if (is_read && (version == PROFILE_VERSION ? slice_is_word(slice_of(token->profile), "-_.")
                                               : version == PLAIN_VERSION && !token->profile[0]))
        return true;
    log_line("ignoring the token in %s: %s", path, is_read ? "a later release wrote it" : problem.text);
    return false;
}

static int compare_ages(const void *first, const void *second) {
    const struct stored_token *a = first;
    const struct stored_token *b = second;
    return a->created == b->created ? strcmp(a->digest.hex, b->digest.hex) : a->created < b->created ? -1 : 1;
}

bool token_store_list(const char *state, struct arena *arena, token_vector *tokens, struct error *error) {
    const char *path = arena_format(arena, "%s/tokens", state);
    AUTO_ARENA struct arena names = {0};
    entry_vector entries = {0};
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || !folder_read(&names, folder, &entries))
        return errno == ENOENT || fail(error, "cannot read %s: %m", path);
    bool is_whole = true;
    vector_each (entry, &entries) {
        struct stored_token token;
        struct slice name = slice_of(entry->name);
        AUTO_FREE char *file = memory_format("%s/%s", path, entry->name);
        if (name.length != TOKEN_DIGEST_LENGTH || !slice_is_word(name, ""))
            continue;
        FILE *content = fopen(file, "re");
        if (!content) {
            /* A shortage says nothing about the token, so it is an error and the caller reads again. */
            if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
                is_whole = fail(error, "cannot read %s: %m", file);
            else
                log_line("ignoring the token in %s: %m", file);
            continue;
        }
        bool is_read = read_token(arena, file, content, &token);
        fclose(content);
        if (!is_read)
            continue;
        slice_to_string(name, token.digest.hex, sizeof token.digest.hex);
        if (token.expires > time(NULL))
            vector_push(arena, tokens, token);
        else
            unlink(file);
    }
    if (tokens->count)
        qsort(tokens->items, tokens->count, sizeof *tokens->items, compare_ages);
    return is_whole;
}
