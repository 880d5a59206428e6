/* --sign-commits: finds the key that the caller's git signs with, and sets the sandbox's git up for it. */
#include "base/file.h"
#include "base/system.h"
#include "netpolicy/git/config.h"
#include "netpolicy/git/run.h"
#include "netpolicy/ssh/client_settings.h"
#include "netpolicy/ssh/plan.h"
#include "ssh/agent.h"
#include "ssh/key.h"
#include "ssh/wire.h"

#include <stdlib.h>
#include <wordexp.h>

#define KEY_FILE SSH_OWN_FILES "/signing.pub"
#define SIGNERS_FILE SSH_OWN_FILES "/allowed_signers"
#define REVOKED_FILE SSH_OWN_FILES "/revoked"

enum {
    GIT_PATIENCE_MS = 10 * SECONDS,
    SIGNERS_SIZE_LIMIT = 4 * 1024 * 1024,
};

enum name {
    FORMAT,
    KEY,
    KEY_COMMAND,
    PROGRAM,
    SIGNERS,
    REVOKED,
    EMAIL,
    NAME_COUNT
};

static const char *const names[NAME_COUNT] = {
    [FORMAT] = "gpg.format",
    [KEY] = "user.signingkey",
    [KEY_COMMAND] = "gpg.ssh.defaultkeycommand",
    [PROGRAM] = "gpg.ssh.program",
    [SIGNERS] = "gpg.ssh.allowedsignersfile",
    [REVOKED] = "gpg.ssh.revocationfile",
    [EMAIL] = "user.email",
};

struct settings {
    struct arena *arena;
    const char *folder;
    const char *values[NAME_COUNT];
    bool is_repositorys[NAME_COUNT];
    struct buffer written;
    struct buffer overrides;
};

/* A clone can hold a folder that looks like a bare repository, with settings that are its author's. */
static bool read_settings(struct settings *settings, struct error *error) {
    AUTO_BUFFER struct buffer listing = {.is_secret = true};
    if (git_program() &&
        !git_run(&(struct git_call){.folder = settings->folder,
                                    .arguments = GIT_WORDS("-c", "safe.bareRepository=explicit", "config",
                                                           "--list", "--null", "--show-scope"),
                                    .limit_ms = GIT_PATIENCE_MS},
                 &listing, error))
        return false;
    for (struct slice rest = buffer_slice(&listing); rest.length;) {
        struct slice scope = slice_take_until(&rest, 0);
        struct slice value = slice_take_until(&rest, 0);
        struct slice name = slice_take_until(&value, '\n');
        for (size_t i = 0; i < NAME_COUNT; i++) {
            if (!slice_equals(name, slice_of(names[i])))
                continue;
            settings->values[i] = value.length ? arena_copy(settings->arena, value.data, value.length) : NULL;
            settings->is_repositorys[i] =
                !slice_equals(scope, SLICE("global")) && !slice_equals(scope, SLICE("system"));
        }
    }
    return true;
}

/* Git splits the command into words, and takes the first line that it prints. */
static bool run_key_command(const struct settings *settings, struct slice *key, struct error *error) {
    const char *command = settings->values[KEY_COMMAND];
    wordexp_t words = {0};
    struct slice printed = {0};
    if (settings->is_repositorys[KEY_COMMAND])
        return fail(error, "a repository's own gpg.ssh.defaultKeyCommand is not run; set user.signingKey");
    if (wordexp(command, &words, WRDE_NOCMD) != 0)
        return fail(error, "cannot split gpg.ssh.defaultKeyCommand into words; set user.signingKey");
    bool has_run = !words.we_wordc ||
                   ssh_run_tool(settings->arena, (const char *const *)words.we_wordv, &printed, NULL, error);
    wordfree(&words);
    if (!has_run)
        return fail_within(error, "gpg.ssh.defaultKeyCommand gave no key (`ssh-add` loads one)");
    slice_take_prefix(&printed, SLICE("key::"));
    *key = ssh_key_parse(settings->arena, slice_take_until(&printed, '\n'));
    return key->length || fail(error, "gpg.ssh.defaultKeyCommand gave no key; `ssh-add` loads one");
}

static bool find_key(const struct settings *settings, struct slice *key, struct error *error) {
    struct arena *arena = settings->arena;
    const char *named = settings->values[KEY];
    struct slice literal = slice_of(named);
    if (!named)
        return run_key_command(settings, key, error);
    if (slice_take_prefix(&literal, SLICE("key::")) || strncmp(named, "ssh-", strlen("ssh-")) == 0)
        return (*key = ssh_key_parse(arena, literal)).length ||
               fail(error, "user.signingKey is no SSH public key");
    const char *path = ssh_path(arena, settings->folder, named);
    *key = ssh_key_read(arena, arena_format(arena, "%s.pub", path));
    *key = key->length ? *key : ssh_key_read(arena, path);
    return key->length ||
           fail(error,
                "user.signingKey names %s, but neither that nor a .pub beside it is an SSH public "
                "key; `ssh-keygen -y` prints the one for a private key",
                path);
}

static bool agent_has(struct arena *arena, const char *agent, struct slice key, struct error *error) {
    struct slice keys;
    return agent && ssh_agent_list(arena, agent, &keys, error) &&
           (ssh_list_has(keys, key) ||
            fail(error, "your signing key (%s) is not in the ssh-agent at %s; add it with `ssh-add`",
                 ssh_key_fingerprint(arena, key), agent));
}

/* A program such as 1Password's signs with an agent of its own, which ssh knows as IdentityAgent. */
static const char *find_agent(const struct settings *settings, struct slice key, struct error *error) {
    struct arena *arena = settings->arena;
    struct ssh_settings ssh = {0};
    struct error ignored; /* the usual agent's failure is the one to report */
    const char *agent = ssh_settings_agent(arena, &ssh);
    error_set(error,
              "there is no ssh-agent, since SSH_AUTH_SOCK is not set; run `eval $(ssh-agent)` and `ssh-add`");
    if (agent_has(arena, agent, key, error))
        return agent;
    agent = ssh_settings_read(arena, "localhost", &ssh, &ignored) ? ssh_settings_agent(arena, &ssh) : NULL;
    if (agent_has(arena, agent, key, &ignored))
        return agent;
    agent = ssh_path(arena, NULL, "~/.1password/agent.sock");
    bool is_1password = slice_ends_with(slice_of(settings->values[PROGRAM]), SLICE("op-ssh-sign"));
    return is_1password && agent_has(arena, agent, key, &ignored) ? agent : NULL;
}

/* A repository's own setting outranks the system's, so only a variable can replace it. */
static void set(struct settings *settings, enum name name, const char *value) {
    const char *key = strrchr(names[name], '.') + 1;
    buffer_append_format(&settings->written, "[%s]\n\t%s = %s\n",
                         name == KEY      ? "user"
                         : name == FORMAT ? "gpg"
                                          : "gpg \"ssh\"",
                         key, value);
    if (settings->is_repositorys[name] && name != FORMAT)
        buffer_append_format(&settings->overrides, "%s'%s=%s'",
                             buffer_length(&settings->overrides) ? " " : "", names[name], value);
}

/* Only lines with a public key are passed, since a checkout's settings could name any file. */
static void pass_key_list(struct ssh_plan *plan, struct settings *settings, enum name name,
                          const char *inside) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct error error;
    const char *path = ssh_path(plan->arena, settings->folder, settings->values[name]);
    if (settings->is_repositorys[name] && !strchr("/~", settings->values[name][0]))
        return; /* it is in the checkout */
    AUTO_BUFFER struct buffer lines = {0};
    if (!file_require_regular(path, &error) ||
        !file_read_optional_text(path, SIGNERS_SIZE_LIMIT, &text, &error))
        notices_add(plan->notices, NOTICE_HIDDEN, path, "git in the sandbox went without it: %s", error.text);
    if (slice_equals(slice_first(buffer_slice(&text), strlen("SSHKRL")), SLICE("SSHKRL"))) {
        notices_add(plan->notices, NOTICE_HIDDEN, path,
                    "git in the sandbox went without it, since it is no list of keys");
        return;
    }
    for (struct slice rest = buffer_slice(&text); rest.length;) {
        AUTO_ARENA struct arena scratch = {0};
        struct slice line = slice_trim(slice_take_until(&rest, '\n'));
        if (ssh_key_parse(&scratch, line).length)
            buffer_append_format(&lines, "%.*s\n", SLICE_ARGS(line));
    }
    generated_files_add(plan->arena, plan->files, inside, buffer_slice(&lines));
    set(settings, name, inside);
}

static void set_up_git(struct ssh_plan *plan, struct settings *settings) {
    struct arena *arena = plan->arena;
    const char *key = ssh_key_format(arena, plan->permits.signing_key);
    const char *email = settings->values[EMAIL];
    generated_files_add(arena, plan->files, KEY_FILE, slice_of(arena_format(arena, "%s\n", key)));
    set(settings, FORMAT, "ssh");
    set(settings, KEY, KEY_FILE);
    set(settings, PROGRAM, "ssh-keygen");
    if (settings->values[REVOKED])
        pass_key_list(plan, settings, REVOKED, REVOKED_FILE);
    if (settings->values[SIGNERS]) {
        pass_key_list(plan, settings, SIGNERS, SIGNERS_FILE);
    } else { /* without a list, git shows even a good signature as none */
        generated_files_add(
            arena, plan->files, SIGNERS_FILE,
            slice_of(arena_format(arena, "%s namespaces=\"git\" %s\n",
                                  slice_is_word(slice_of(email), "@.+-_") ? email : "you", key)));
        set(settings, SIGNERS, SIGNERS_FILE);
    }
    plan->git_settings = arena_format(arena, "%s", buffer_string(&settings->written));
    if (buffer_length(&settings->overrides))
        plan->git_overrides = arena_format(arena, "%s", buffer_string(&settings->overrides));
    buffer_free(&settings->written);
    buffer_free(&settings->overrides);
}

bool ssh_plan_signing(struct ssh_plan *plan, const char *folder, bool is_required, struct error *error) {
    struct settings settings = {.arena = plan->arena, .folder = folder};
    const char **values = settings.values;
    struct slice key;
    if (!read_settings(&settings, error))
        return false;
    bool uses_ssh = slice_equals(slice_of(values[FORMAT]), SLICE("ssh"));
    if (!uses_ssh && (values[FORMAT] || values[KEY]))
        return !is_required ||
               fail(error, "your git signs with GPG or X.509, and only an SSH key can sign from outside the "
                           "sandbox; set gpg.format to ssh, and user.signingKey to that key's .pub file");
    if (!uses_ssh || !(values[KEY] || values[KEY_COMMAND]))
        return !is_required ||
               fail(error, "your git has no SSH signing key; set gpg.format to ssh, and user.signingKey "
                           "to the key's .pub file");
    if (!find_key(&settings, &key, error) || !(plan->signing_agent = find_agent(&settings, key, error)))
        return false;
    plan->permits.signing_key = key;
    set_up_git(plan, &settings);
    return true;
}
