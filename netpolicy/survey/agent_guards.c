#include "netpolicy/survey/agent_guards.h"

#include "base/file.h"
#include "netpolicy/credentials/credentials.h"
#include "netpolicy/host/agent_settings.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/mounts/hidden.h"
#include "netpolicy/survey/cover_plan.h"

enum {
    SETTINGS_SIZE_LIMIT = 1024 * 1024
};

/* A login that is named alone must stay writable, since its refresh token works only once. */
static bool is_plain_login(const char *below) {
    return strcmp(below, "/.credentials.json") == 0 || strcmp(below, "/auth.json") == 0 ||
           strcmp(below, "/oauth_creds.json") == 0;
}

static void guard_whole(struct survey *survey, struct mount *mount, const char *below) {
    if (agent_path_is_checkout(below))
        return;
    if (S_ISDIR(mount->status.st_mode)) {
        covers_add(survey->arena, mount, (struct cover){.kind = COVER_GATE_SETTINGS, .path = ""});
    } else if (!agent_path_is_data(below) && !is_plain_login(below)) {
        mount->kind = MOUNT_READ_ONLY;
        notices_add(survey->notices, NOTICE_READ_ONLY, mount->source,
                    "read-only in the sandbox, since your coding agent obeys it outside");
    }
}

static void guard_place(struct survey *survey, const struct agent_place *place) {
    struct trace trace = trace_path(survey->arena, place->path);
    struct cover cover = {.kind = COVER_GATE_SETTINGS, .is_obeyed = true, .needs_place = true};
    if (strcmp(place->below, "/" AGENT_STATE_FILE) == 0) {
        cover.kind = COVER_STAND_IN;
        cover.content = hidden_stand_in(place->path);
    }
    cover_plan_protect(survey, &trace, cover);
    vector_each (mount, &survey->mounts->user) {
        const char *rest = path_below(trace.end, mount->source);
        if (mount->kind != MOUNT_WRITABLE || (!rest && !path_below(mount->source, trace.end)))
            continue;
        if (rest)
            guard_whole(survey, mount, arena_format(survey->arena, "%s%s", place->below, rest));
        if (S_ISDIR(mount->status.st_mode))
            findings_add_fact(
                &(struct findings){.survey = survey, .mount = mount},
                (struct fact){.kind = FACT_AGENT_FOLDER, .path = trace.end, .text = slice_of(place->below)});
    }
}

/* `path` is canonical. A file that cannot be read whole is hidden whole. */
static void hide_tokens(struct survey *survey, struct mount *mount, const char *path) {
    struct credentials credentials = credentials_begin(survey->arena);
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    AUTO_BUFFER struct buffer cleaned = {0};
    struct error unheeded;
    if (file_read_optional_text(path, SETTINGS_SIZE_LIMIT, &text, &unheeded) &&
        !credentials_remove(&credentials, buffer_slice(&text), SEARCH_SETTING, &cleaned))
        return;
    covers_add(survey->arena, mount,
               (struct cover){.kind = COVER_STAND_IN,
                              .path = path_below(mount->source, path),
                              .content = slice_of(arena_format(survey->arena, "%s", buffer_string(&cleaned))),
                              .lacks_credentials = true});
}

void agent_guards_plan(struct survey *survey) {
    string_vector files =
        survey->mounts->user.count ? agent_settings_files(survey->arena) : (string_vector){0};
    vector_each (file, &files) {
        const char *path = trace_path(survey->arena, *file).end;
        vector_each (mount, &survey->mounts->user)
            if (path_below(mount->source, path) && strcmp(mount->source, path) != 0)
                hide_tokens(survey, mount, path);
    }
    bool has_writable = false;
    vector_each (mount, &survey->mounts->user)
        has_writable |= mount->kind == MOUNT_WRITABLE;
    agent_place_vector places = has_writable ? agent_settings_places(survey->arena) : (agent_place_vector){0};
    vector_each (place, &places)
        if (!agent_path_is_checkout(place->below) && !agent_path_is_data(place->below))
            guard_place(survey, place);
}
