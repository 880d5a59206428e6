#include "proxy/keeper/secrets/minted/refresh_token.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "proxy/common/json.h"
#include "proxy/common/token.h"
#include "proxy/keeper/secrets/fetch/value.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1,
    RESERVED_SIZE = 2 * SECRET_SIZE_LIMIT,
};

static bool read_record(const char *path, struct buffer *text) {
    AUTO_JSON json_t *record = json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL);
    struct slice token = json_text(json_object_get(record, "refresh_token"));
    bool is_read = token.length && json_integer_value(json_object_get(record, "version")) == FORMAT_VERSION;
    buffer_append(text, is_read ? token : SLICE(""));
    return is_read;
}

bool refresh_token_open(struct refresh_token *token, struct fetch *fetch) {
    const struct minting *minting = &fetch->secret->minting;
    const char *state = fetch->policy->state;
    struct slice given = buffer_slice(&fetch->inputs[INPUT_REFRESH_TOKEN]);
    struct error *error = &fetch->error;
    AUTO_BUFFER struct buffer identity = {.is_secret = true};
    buffer_append_format(&identity, "%s\n%s\n%.*s", minting->url, minting->client, SLICE_ARGS(given));
    if (!policy_require_path(state, "state", error))
        return false;
    token->path = memory_format("%s/refresh-tokens/%s", state, token_digest(buffer_slice(&identity)).hex);
    AUTO_FREE char *lock = memory_format("%s.lock", token->path);
    AUTO_FREE char *draft = memory_format("%s.new", token->path);
    if (!folder_make_parent(lock, 0700, error))
        return false;
    if ((token->lock = open(lock, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
        flock(token->lock, LOCK_EX) < 0)
        return fail(error, "cannot lock %s: %m", lock);
    /* A complete draft was left by a proxy that died before it could rename it, so it has the newest
     * token. */
    bool is_read = read_record(draft, &token->text);
    if (is_read && rename(draft, token->path) < 0)
        return fail(error, "cannot replace %s: %m", token->path);
    if (!is_read && !read_record(token->path, &token->text) && access(token->path, F_OK) == 0)
        return fail(error, "%s is damaged, or a later release wrote it", token->path);
    buffer_append(&token->text, buffer_length(&token->text) ? SLICE("") : given);
    token->draft = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (token->draft >= 0 && (errno = posix_fallocate(token->draft, 0, RESERVED_SIZE)) == 0) ||
           fail(error,
                "there is no room in %s for the next refresh token, so the present one is not used: %m",
                state);
}

bool refresh_token_store(struct refresh_token *token, struct slice successor, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct json_writer json = {&text};
    json_begin_object(&json);
    json_write_number(JSON_KEY(&json, "version"), FORMAT_VERSION);
    json_write_text(JSON_KEY(&json, "refresh_token"), successor);
    json_end_object(&json);
    AUTO_CLOSE int draft = descriptor_take(&token->draft);
    return (descriptor_write(draft, buffer_slice(&text)) &&
            ftruncate(draft, (off_t)buffer_length(&text)) == 0 && fsync(draft) == 0 &&
            rename(arena_format(&arena, "%s.new", token->path), token->path) == 0 &&
            folder_sync(path_parent(&arena, token->path), error)) ||
           fail(error, "cannot store the new refresh token in %s: %m", token->path);
}

void refresh_token_close(struct refresh_token *token) {
    AUTO_FREE char *draft = token->draft >= 0 ? memory_format("%s.new", token->path) : NULL;
    if (draft)
        unlink(draft);
    descriptor_close(&token->draft);
    descriptor_close(&token->lock);
    buffer_free(&token->text);
    free(token->path);
}
