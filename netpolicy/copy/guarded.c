#include "netpolicy/copy/guarded.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/git/obeyed.h"
#include "netpolicy/host/agent_settings.h"
#include "netpolicy/host/names.h"
#include "netpolicy/host/trace.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

static const char *const beside_head[] = {"objects",         "refs",  "commondir", "config",
                                          "config.worktree", "hooks", NULL};

static const char *in_tree(struct copy *copy, const char *path) {
    for (size_t i = 0; path && i < copy->folders.count; i++) {
        const char *below = path_below(copy->folders.items[i].source, path);
        if (below)
            return arena_format(&copy->arena, "%zu%s", i, below);
    }
    return NULL;
}

static void add_obeyed(struct review *review, const char *on_host) {
    const char *path = in_tree(review->copy, on_host);
    if (path && path[1])
        vector_push(&review->copy->arena, &review->obeyed, path);
}

/* Notes as obeyed each link on the path and the place where it ends on the host, even if nothing is there
 * yet. */
static void follow(struct review *review, const char *path) {
    struct trace trace = trace_path(&review->copy->arena, path);
    vector_each (link, &trace.links)
        add_obeyed(review, *link);
    add_obeyed(review, trace.end);
}

static void follow_settings(struct review *review, const char *git_folder, const char *checkout) {
    obeyed_vector paths = git_obeyed_paths(&review->copy->arena, git_folder, checkout);
    vector_each (path, &paths)
        follow(review, path->path);
}

static bool has_head(const struct review *review, struct slice folder) {
    AUTO_FREE char *path = memory_format("%.*s/HEAD", SLICE_ARGS(folder));
    struct stamp on_host;
    return tree_find(&review->nodes, path) ||
           (tree_stamp(review->copy->sources, path, &on_host) && on_host.mode);
}

/* Git takes any folder with a HEAD and a little more for a repository, and obeys its settings. */
static size_t length_by_name(const struct review *review, const char *path, bool is_folder) {
    bool is_dependency = false;
    for (struct slice rest = slice_of(path + 1), part; (part = slice_take_word(&rest, "/")).length;) {
        char name[NAME_MAX + 1];
        if (!slice_to_string(part, name, sizeof name))
            continue;
        size_t start = (size_t)(part.data - path);
        size_t end = start + part.length;
        if (name_is_always_obeyed(name) || (!is_dependency && name_is_project_settings(name)))
            return end;
        if ((!path[end] && !is_folder && name_may_mean(name, "HEAD")) ||
            (name_is_listed(beside_head, name) && has_head(review, (struct slice){path, start - 1})))
            return start > 2 ? start - 1 : end;
        is_dependency |= strcmp(name, "node_modules") == 0;
    }
    return 0;
}

/* A copy may also be of an agent's folder, or of a part of one. */
static void follow_agents(struct review *review) {
    struct copy *copy = review->copy;
    agent_place_vector places = agent_settings_places(&copy->arena);
    vector_each (place, &places) {
        const char *end = trace_path(&copy->arena, place->path).end;
        follow(review, place->path);
        vector_each (folder, &copy->folders) {
            const char *rest = path_below(end, folder->source);
            if (rest && !agent_path_is_checkout(arena_format(&copy->arena, "%s%s", place->below, rest)))
                vector_push(&copy->arena, &review->agent_folders, in_tree(copy, folder->source));
        }
    }
}

void guarded_find_obeyed(struct review *review) {
    struct copy *copy = review->copy;
    const char *named = location_home(&copy->arena);
    AUTO_FREE char *home = named ? realpath(named, NULL) : NULL;
    review->home = in_tree(copy, home);
    follow_settings(review, NULL, NULL);
    follow_agents(review);
    vector_each (repository, &copy->repositories)
        follow_settings(review, repository->git_folder, repository->checkout);
    vector_each (node, &copy->manifest)
        if (S_ISLNK(node->stamp.mode) && length_by_name(review, node->path, false))
            follow(review, copy_host_path(copy, node->path));
}

static bool starts_with(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncasecmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

size_t guarded_length(const struct review *review, const char *path, bool is_folder) {
    /* Shells, sshd and the desktop obey the dot files of a home folder. */
    const char *in_home = review->home ? path_below(review->home, path) : NULL;
    if (in_home && in_home[0] && in_home[1] == '.')
        return (size_t)(strchrnul(in_home + 1, '/') - path);
    vector_each (folder, &review->agent_folders) {
        const char *rest = path_below(*folder, path);
        if (rest && rest[0])
            return (size_t)(strchrnul(rest + 1, '/') - path);
    }
    size_t length = length_by_name(review, path, is_folder);
    vector_each (obeyed, &review->obeyed) {
        if (!length && starts_with(path, *obeyed))
            length = strlen(*obeyed);
        if (!length && !is_folder && starts_with(*obeyed, path)) /* a link there would redirect git */
            length = strlen(path);
    }
    return length;
}
