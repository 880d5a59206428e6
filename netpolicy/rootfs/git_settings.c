#include "netpolicy/rootfs/git_settings.h"

#include "base/file.h"
#include "base/system.h"
#include "conf/model/locations.h"
#include "netpolicy/git/setting_kinds.h"
#include "netpolicy/host/trace.h"

#include <stdlib.h>
#include <unistd.h>

#define IGNORE_FILE "/etc/git/ignore"
#define ATTRIBUTES_FILE "/etc/git/attributes"
#define TEMPLATE_FILE "/etc/git/template"

/* Split and sparse indexes are off, since the gate accepts only an index that it can check whole. Automatic
 * gc is off, since the gate deletes no object and gc would run again and again. */
#define SANDBOX_SETTINGS                                                            \
    "[core]\n\texcludesFile = " IGNORE_FILE "\n\tattributesFile = " ATTRIBUTES_FILE \
    "\n\tsplitIndex = false\n"                                                      \
    "[index]\n\tsparse = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"

#define LFS_FILTER                                                                                           \
    "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n\tprocess = git-lfs " \
    "filter-process\n\trequired = true\n"

/* The message is given as the name of the signing program. Git shows the name of a program that it cannot
 * run, but only some versions show what a program prints. */
#define NO_SIGNING                                                                                         \
    "[gpg]\n\tprogram = \"/netpolicy: your git settings ask for a signature, but your key is outside the " \
    "sandbox (--no-gpg-sign goes without, and netpolicy's --sign-commits signs with an SSH key)\"\n"

enum {
    PATIENCE_MS = 10 * SECONDS,
    LIST_SIZE_LIMIT = 4 * 1024 * 1024,
};

struct global {
    git_config passed;
    struct buffer left_out;
    const char *ignore;
    const char *attributes;
    const char *template;
    bool signs;
    bool can_sign;
};

static bool exists(const char *variable, const char *below) {
    AUTO_FREE char *path = memory_format("%s%s", getenv(variable) ? getenv(variable) : "", below);
    return getenv(variable) && access(path, R_OK) == 0;
}

void git_settings_ask(struct git_run *question) {
    struct error ignored; /* without git outside, there are no settings to pass on */
    *question = (struct git_run){0};
    if (exists("HOME", "/.gitconfig") || exists("HOME", "/.config/git/config") ||
        exists("XDG_CONFIG_HOME", "/git/config") || exists("GIT_CONFIG_GLOBAL", ""))
        git_start(question,
                  &(struct git_call){.arguments = GIT_WORDS("config", "--list", "--null", "--show-scope"),
                                     .limit_ms = PATIENCE_MS},
                  &ignored);
}

static struct git_setting parse_listed(struct arena *arena, struct slice text) {
    bool has_value = slice_has(text, '\n');
    struct slice whole = slice_take_until(&text, '\n');
    char *name = arena_copy(arena, whole.data, whole.length);
    struct git_setting setting = {.section = strsep(&name, "."), .key = name ? name : ""};
    char *dot = strrchr(setting.key, '.');
    if (dot) {
        *dot = 0;
        setting.subsection = name;
        setting.key = dot + 1;
    }
    setting.value = has_value ? arena_copy(arena, text.data, text.length) : NULL;
    return setting;
}

/* These settings run programs, but only in the sandbox. Filters must be passed on, or git would commit files
 * unfiltered. */
static bool works_inside(const struct git_setting *setting) {
    return strcmp(setting->section, "alias") == 0 || strcmp(setting->section, "filter") == 0 ||
           git_setting_is(setting, "merge.*.driver") || git_setting_is(setting, "protocol.*.allow");
}

static bool asks_for_signature(const struct git_setting *setting) {
    return strcmp(setting->key, "gpgsign") == 0 || git_setting_is(setting, "tag.forcesignannotated");
}

static bool chooses_signer(const struct git_setting *setting) {
    return strcmp(setting->section, "gpg") == 0 || git_setting_is(setting, "user.signingkey");
}

static void take_setting(struct arena *arena, struct global *global, struct git_setting setting,
                         bool is_callers) {
    bool is_secret = !git_setting_drop_credentials(arena, &setting);
    global->signs |= asks_for_signature(&setting) && git_setting_is_true(&setting);
    if (git_setting_is(&setting, "core.excludesfile"))
        global->ignore = setting.value;
    else if (git_setting_is(&setting, "core.attributesfile"))
        global->attributes = setting.value;
    else if (git_setting_is(&setting, "commit.template"))
        global->template = setting.value;
    else if (!is_secret && (git_setting_kind(&setting) >= SETTING_REMOTE || works_inside(&setting) ||
                            asks_for_signature(&setting)))
        vector_push(arena, &global->passed, setting);
    else if (is_callers && strncmp(setting.section, "include", strlen("include")) != 0 &&
             strcmp(setting.section, "safe") != 0 && !(global->can_sign && chooses_signer(&setting)))
        buffer_append_format(&global->left_out, " %s", git_setting_name(arena, &setting));
}

/* An earlier sandbox could have made a file in a mount a link to one that it may not read. */
static bool has_doubtful_link(const struct survey *survey, const char *path) {
    struct trace trace = trace_path(survey->arena, path);
    vector_each (mount, &survey->mounts->user)
        vector_each (link, &trace.links)
            if (mount->kind == MOUNT_WRITABLE && path_below(mount->source, *link))
                return true;
    return false;
}

static bool pass_file(const struct survey *survey, generated_file_vector *files, const char *path,
                      const char *usual_name, const char *inside, struct error *error) {
    struct arena *arena = survey->arena;
    const char *home = location_home(arena);
    const char *settings = getenv("XDG_CONFIG_HOME");
    if (!path && settings && settings[0])
        path = arena_format(arena, "%s/git/%s", settings, usual_name);
    else if (!path)
        path = arena_format(arena, "~/.config/git/%s", usual_name);
    if (strncmp(path, "~/", 2) == 0 && home)
        path = path_absolute(arena, home, path + 2);
    AUTO_BUFFER struct buffer text = {0};
    if (path[0] == '/' && !has_doubtful_link(survey, path) && access(path, R_OK) == 0 &&
        !file_read_optional_text(path, LIST_SIZE_LIMIT, &text, error))
        return false;
    if (buffer_length(&text))
        generated_files_add(arena, files, inside,
                            slice_of(arena_format(arena, "%s\n", buffer_string(&text))));
    return true;
}

/* Without these ignore rules, `git add -A` would commit the empty file that stands in for a secret, or a
 * placeholder. */
static void ignore_stand_ins(const struct survey *survey, generated_file_vector *files) {
    AUTO_BUFFER struct buffer text = {0};
    vector_each (path, &survey->unaddable) {
        for (const char *at = *path; *at; at++)
            buffer_append_format(&text, strchr("*?[\\ ", *at) ? "\\%c" : "%c", *at == '\n' ? '?' : *at);
        buffer_append_byte(&text, '\n');
    }
    if (buffer_length(&text))
        generated_files_add(survey->arena, files, IGNORE_FILE, buffer_slice(&text));
}

bool git_settings_add(struct git_run *question, const struct survey *survey, const char *signing,
                      generated_file_vector *files, struct error *error) {
    AUTO_BUFFER struct buffer answer = {.is_secret = true};
    if (question->capture.pid && !git_finish(question, &answer, error) && survey->has_repository)
        return fail_within(error, "cannot read your git settings");
    struct global global = {.can_sign = signing != NULL};
    for (struct slice rest = buffer_slice(&answer); rest.length;) {
        struct slice scope = slice_take_until(&rest, 0);
        struct slice text = slice_take_until(&rest, 0);
        /* A checkout's own settings could include any file, and are in force inside anyway. */
        bool is_callers = slice_equals(scope, SLICE("global"));
        if (is_callers || slice_equals(scope, SLICE("system")))
            take_setting(survey->arena, &global, parse_listed(survey->arena, text), is_callers);
    }
    if (buffer_length(&global.left_out) && survey->has_repository)
        notices_add(survey->notices, NOTICE_HIDDEN, "~/.gitconfig", "git in the sandbox went without%.400s",
                    buffer_string(&global.left_out));
    buffer_free(&global.left_out);

    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text,
                  !survey->image && access("/usr/bin/git-lfs", X_OK) == 0 ? SLICE(LFS_FILTER) : SLICE(""));
    git_config_write(&global.passed, &text);
    buffer_append(&text, SLICE(SANDBOX_SETTINGS));
    buffer_append(&text, signing ? slice_of(signing) : global.signs ? SLICE(NO_SIGNING) : SLICE(""));
    if (global.template) {
        buffer_append(&text, SLICE("[commit]\n\ttemplate = " TEMPLATE_FILE "\n"));
        generated_files_add(survey->arena, files, TEMPLATE_FILE, SLICE(""));
    }
    generated_files_add(survey->arena, files, SANDBOX_GIT_SETTINGS, buffer_slice(&text));
    bool is_passed =
        pass_file(survey, files, global.ignore, "ignore", IGNORE_FILE, error) &&
        pass_file(survey, files, global.attributes, "attributes", ATTRIBUTES_FILE, error) &&
        (!global.template || pass_file(survey, files, global.template, "", TEMPLATE_FILE, error));
    ignore_stand_ins(survey, files);
    return is_passed;
}
