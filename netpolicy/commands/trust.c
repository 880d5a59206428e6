/* `trust`: shows what a project's policy grants, and records the user's yes. */
#include "conf/project/trust.h"
#include "base/file.h"
#include "conf/load.h"
#include "conf/project/grants.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/host/confirm.h"

#include <stdlib.h>
#include <unistd.h>

/* A file that is gone can be named too, as can one whose folder is. */
static const char *resolve_operand(struct arena *arena, const char *operand) {
    const char *path = path_absolute(arena, NULL, operand);
    const char *folder =
        slice_ends_with(slice_of(path), SLICE("/" PROJECT_POLICY_NAME)) ? path_parent(arena, path) : path;
    AUTO_FREE char *resolved = realpath(folder, NULL);
    return path_tidy(arena, path_absolute(arena, resolved ? resolved : folder, PROJECT_POLICY_NAME), true);
}

/* Without an operand it is the nearest file, or to withdraw, the one that was trusted. */
static bool find_path(struct invocation *invocation, bool withdraws, const char **path, struct error *error) {
    project_policy_vector found = {0};
    if (invocation->argument_count) {
        *path = resolve_operand(&invocation->arena, invocation->arguments[0]);
        return true;
    }
    /* The search stops at a damaged record, which can still be withdrawn. */
    if (!project_policies_find(&invocation->arena, &found, error) && !withdraws)
        return false;
    if (!found.count)
        return fail(error, "there is no " PROJECT_POLICY_NAME " here, or above here in this checkout");
    *path = found.items[withdraws ? found.count - 1 : 0].path;
    return true;
}

static void print_item(const char *mark, const char *text) {
    AUTO_BUFFER struct buffer line = {0};
    escape_append(&line, slice_of(text), false);
    printf("%s%s\n", mark, buffer_string(&line));
}

static struct table index_grants(const grant_vector *grants) {
    struct table table = {0};
    vector_each (grant, grants)
        table_add(&table, NULL, slice_of(grant->text), grant);
    return table;
}

/* The dangerous ones come last, so that no length of file scrolls them away. `old` may be NULL. */
static void print_grants(const grant_vector *grants, const grant_vector *old) {
    static const char *const headings[] = {
        [GRANT_RESTRICTION] = "A sandbox that you start there will:",
        [GRANT_ORDINARY] = "Any code in a sandbox that you start there may:",
        [GRANT_DANGEROUS] = "READ WITH CARE. Any code in such a sandbox may:"};
    AUTO_TABLE struct table before = index_grants(old ? old : grants);
    AUTO_TABLE struct table now = index_grants(grants);
    size_t count = 0;
    for (size_t i = 0; old && i < old->count; i++) {
        if (table_get(&now, NULL, slice_of(old->items[i].text)))
            continue;
        if (!count++)
            puts("\nIt no longer has:");
        print_item("  -   ", old->items[i].text);
    }
    for (enum grant_kind kind = 0; kind < COUNT_OF(headings); kind++) {
        count = 0;
        vector_each (grant, grants) {
            if (grant->kind != kind)
                continue;
            if (!count++)
                printf("\n%s\n", headings[kind]);
            printf("  %c %c ", table_get(&before, NULL, slice_of(grant->text)) ? ' ' : '+',
                   kind == GRANT_DANGEROUS ? '!' : ' ');
            print_item("", grant->text);
        }
    }
    if (!grants->count)
        puts("\nIt grants nothing.");
}

static bool report_problems(const string_vector *problems, const char *conclusion, struct error *error) {
    vector_each (problem, problems)
        escape_print_line(stderr, "netpolicy: %s", *problem);
    return !problems->count || fail(error, "%s", conclusion);
}

/* What cannot be loaded beside the user's policy would stop every launch in the project. */
static bool try_with_own_policy(struct invocation *invocation, const struct project_policy *project,
                                struct error *error) {
    struct arena *arena = &invocation->arena;
    struct policy_source source = {0};
    string_vector problems = {0};
    if (!policy_source_read(arena, invocation->policy_path, false, &source, error))
        return false;
    policy_source_add_layer(
        arena, &source, (struct policy_layer){project->path, project->path, project->current, LAYER_PROJECT});
    AUTO_POLICY struct policy *policy = policy_load_with_problems(&source, arena, &problems);
    if (!policy)
        return report_problems(&problems, "it cannot be used with your own policy as that is", error);
    vector_each (note, &policy->notes)
        escape_print_line(stdout, "For now, %s.", note->text);
    return true;
}

static bool show(struct invocation *invocation, const struct project_policy *project, struct error *error) {
    struct arena *arena = &invocation->arena;
    grant_vector grants = {0};
    grant_vector old = {0};
    string_vector problems = {0};
    if (!project_list_grants(arena, project->path, project->current, &grants, &problems))
        return report_problems(&problems, "it cannot be trusted until that is corrected", error);
    bool has_old = project->standing == STANDING_CHANGED &&
                   project_list_grants(arena, project->path, project->trusted, &old, &problems);
    escape_print_line(stdout, "%s %s.", project->path,
                      project->standing == STANDING_TRUSTED ? "is trusted"
                      : has_old ? "has changed since you trusted it; + marks what is new"
                                : "is not trusted");
    if (!try_with_own_policy(invocation, project, error))
        return false;
    print_grants(&grants, has_old ? &old : NULL);
    return fflush(stdout) == 0 || fail(error, "cannot show what it grants: %m");
}

static bool confirm(struct error *error) {
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(
            error,
            "nothing was trusted, since there is no terminal to ask on; if you accept this, add --yes");
    return confirm_on_terminal(stdout, "\nTrust it?") || fail(error, "nothing was trusted");
}

/* The file is read once, so what is recorded is what was shown. */
static bool review(struct invocation *invocation, const char *path, bool only_shows, bool is_agreed,
                   struct error *error) {
    struct project_policy project;
    if (!project_policy_inspect(&invocation->arena, path, &project, error))
        return false;
    bool is_read = project.standing == STANDING_TRUSTED || project.standing == STANDING_CHANGED;
    if ((!is_read && !project_policy_read(&invocation->arena, path, &project.current, error)) ||
        !show(invocation, &project, error))
        return false;
    if (only_shows || project.standing == STANDING_TRUSTED)
        return true;
    if ((!is_agreed && !confirm(error)) || !trust_record(path, project.current, error))
        return false;
    puts("\nTrusted, until it changes. `netpolicy trust --withdraw` undoes this.");
    return true;
}

static bool withdraw(const char *path, struct error *error) {
    if (!trust_withdraw(path, error))
        return false;
    escape_print_line(stdout, "%s is no longer trusted. Running sandboxes keep what it gave them.", path);
    return true;
}

static bool list(struct arena *arena, struct error *error) {
    static const char *const words[] = {
        [STANDING_TRUSTED] = "trusted", [STANDING_CHANGED] = "changed", [STANDING_MISSING] = "missing"};
    string_vector paths = {0};
    if (!trust_list(arena, &paths, error))
        return false;
    vector_each (path, &paths) {
        struct project_policy project;
        bool is_sound = project_policy_inspect(arena, *path, &project, error) && words[project.standing];
        escape_print_line(stdout, "%s  %s", is_sound ? words[project.standing] : "damaged", *path);
    }
    return true;
}

static int run(struct invocation *invocation) {
    bool is_agreed = false;
    bool only_shows = false;
    bool lists = false;
    bool withdraws = false;
    invocation_parse(
        invocation,
        (const struct flag[]){
            {"yes", &is_agreed}, {"show", &only_shows}, {"list", &lists}, {"withdraw", &withdraws}, {0}});
    if (is_agreed + only_shows + lists + withdraws > 1)
        invocation_reject(invocation, "give only one of --yes, --show, --list and --withdraw");
    if (lists && invocation->argument_count)
        invocation_reject(invocation, "--list takes no folder");
    struct error error;
    const char *path = NULL;
    bool is_done = lists ? list(&invocation->arena, &error)
                         : find_path(invocation, withdraws, &path, &error) &&
                               (withdraws ? withdraw(path, &error)
                                          : review(invocation, path, only_shows, is_agreed, &error));
    fflush(stdout);
    return error_report(is_done, &error, EXIT_FAILURE);
}

const struct command trust_command = {
    .name = "trust",
    .usage = "[--yes | --show | --list | --withdraw] [FOLDER]",
    .summary = "Show what a project's " PROJECT_POLICY_NAME " grants, and let that content count",
    .details =
        "      --yes            do not ask\n"
        "      --show           only show it\n"
        "      --list           list the files that you have trusted, and whether each has changed\n"
        "      --withdraw       stop trusting it\n\n"
        "Without FOLDER, it takes the nearest file in the working directory or above it in the checkout.\n"
        "Exits 0 if it did what was asked, else 1.\n",
    .examples = {{"Write a project's policy, read what it grants, and trust it",
                  "mkdir app && echo 'allow: [{preset: pypi}]' > app/" PROJECT_POLICY_NAME
                  " && netpolicy trust --yes app"},
                 {"See what you have trusted", "netpolicy trust --list"}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .most_operands = 1,
};
