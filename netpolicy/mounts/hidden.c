#include "netpolicy/mounts/hidden.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/host/agent_settings.h"
#include "netpolicy/mounts/covers.h"

#include <errno.h>
#include <stdlib.h>

/* Both lists are relative to the home folder. The first paths hold credentials. Shells, git and the desktop
 * run commands from the second. */
static const char *const home_credential_paths[] = {".ssh",
                                                    ".gnupg",
                                                    ".aws",
                                                    ".azure",
                                                    ".kube",
                                                    ".docker",
                                                    ".netrc",
                                                    ".git-credentials",
                                                    ".npmrc",
                                                    ".pypirc",
                                                    ".vault-token",
                                                    ".password-store",
                                                    ".config/gh",
                                                    ".config/gcloud",
                                                    ".config/git/credentials",
                                                    ".local/share/keyrings",
                                                    ".cargo/credentials.toml",
                                                    ".cache/huggingface/token",
                                                    NULL};
static const char *const startup_paths[] = {
    ".gitconfig", ".config/git", ".profile",  ".bashrc",      ".bash_profile",   ".bash_login",
    ".zshrc",     ".zshenv",     ".zprofile", ".config/fish", ".config/systemd", ".config/autostart",
    NULL};

string_vector hidden_credential_paths(struct arena *arena) {
    string_vector paths = {0};
    const char *home = location_home(arena);
    for (const char *const *path = home_credential_paths; home && *path; path++)
        vector_push(arena, &paths, path_absolute(arena, home, *path));
    agent_settings_add_logins(arena, &paths);
    return paths;
}

struct slice hidden_stand_in(const char *path) {
    return slice_ends_with(slice_of(path), SLICE(".json")) ? SLICE("{}\n") : SLICE("");
}

static void cover_in_home(struct arena *arena, const struct mounts *mounts) {
    const char *home = location_home(arena);
    for (const char *const *path = startup_paths; home && *path; path++)
        vector_each (mount, &mounts->user)
            covers_add_resolved(arena, mount, path_absolute(arena, home, *path), COVER_READ_ONLY);
    string_vector stores = hidden_credential_paths(arena);
    vector_each (store, &stores)
        vector_each (mount, &mounts->user) {
            size_t count = mount->covers.count;
            covers_add_resolved(arena, mount, *store, COVER_STAND_IN);
            if (mount->covers.count > count)
                mount->covers.items[count].content = hidden_stand_in(*store);
        }
}

static bool hide(struct arena *arena, const struct mounts *mounts, const char *path, struct error *error) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved)
        return errno == ENOENT || fail(error, "cannot hide '%s': %m", path);
    vector_each (mount, &mounts->user)
        if (path_below(resolved, mount->source))
            return fail(error, "cannot both hide '%s' and mount %s", path, mount->source);
    vector_each (mount, &mounts->user)
        covers_add_resolved(arena, mount, resolved, COVER_STAND_IN);
    vector_each (mount, &mounts->system) {
        if (mount->kind == MOUNT_SYSTEM && strcmp(resolved, mount->source) == 0)
            return fail(error, "cannot hide '%s': every sandbox needs it", path);
        if (mount->kind == MOUNT_SYSTEM)
            covers_add_resolved(arena, mount, resolved, COVER_STAND_IN);
    }
    return true;
}

bool hidden_paths_cover(struct arena *arena, const struct mounts *mounts, const string_vector *hidden,
                        struct error *error) {
    if (mounts->user.count)
        cover_in_home(arena, mounts);
    const char *state = location_launcher_state(arena); /* it holds copies of other projects */
    vector_each (mount, &mounts->user)
        if (state)
            covers_add_resolved(arena, mount, state, COVER_STAND_IN);
    vector_each (path, hidden)
        if (!hide(arena, mounts, *path, error))
            return false;
    return true;
}
