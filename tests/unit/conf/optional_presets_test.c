#include "base/file.h"
#include "base/folder.h"
#include "tests/unit/conf/load.h"

#include <fcntl.h>
#include <stdlib.h>

/* Each test has a process of its own, so it may change the environment. */
static char home[] = "/tmp/optional-presets-XXXXXX";

static void write_in_home(const char *name, const char *text) {
    AUTO_FREE char *path = memory_format("%s/%s", home, name);
    struct error error;
    cr_assert(folder_make_parent(path, 0700, &error) && file_write(path, 0700, slice_of(text), &error), "%s",
              error.text);
}

static void make_home(void) {
    cr_assert(mkdtemp(home));
    AUTO_FREE char *programs = memory_format("%s/bin", home);
    clearenv();
    setenv("HOME", home, 1);
    setenv("PATH", programs, 1);
}

static void remove_home(void) {
    folder_remove(AT_FDCWD, home);
}

TestSuite(optional_presets, .init = make_home, .fini = remove_home);

static struct policy *load_with(const char *text, const char *preset) {
    struct error error;
    struct policy_source source = {
        .home = home, .text = slice_of(text), .optional_presets = {(const char *[]){preset, "pypi"}, 2}};
    AUTO_POLICY struct policy *keepers = policy_load(&source, &error);
    cr_assert(keepers, "%s", error.text);
    source.findings = keepers->findings;
    source.has_findings = true;
    AUTO_POLICY struct policy *workers = policy_load(&source, &error);
    cr_assert(workers, "%s", error.text);
    cr_assert_eq(workers->main->allow.count, keepers->main->allow.count);
    cr_assert_eq(judge(workers, "GET", "https://pypi.org/simple").reason, REASON_NONE);
    struct policy *policy = keepers;
    keepers = NULL;
    return policy;
}

Test(optional_presets, odd_settings_are_a_note) {
    static const char *const settings[] = {"registry=ftp://a.test", "registry=https://a.test/b*c"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        write_in_home(".npmrc", settings[i]);
        AUTO_POLICY struct policy *policy = load_with("", "npm");
        cr_assert_eq(policy->notes.count, 1);
        cr_assert_str_eq(policy->notes.items[0].subject, "the preset npm");
        cr_assert_eq(policy->main->files.count, 0);
        cr_assert_eq(policy->main->preset_sandbox.lists[SETTING_VARIABLES].count, 0);
    }
}

Test(optional_presets, one_that_the_user_has_or_that_takes_a_key_is_not_added) {
    AUTO_POLICY struct policy *policy = load_with("allow: [{preset: pypi, ask: true}]", "openai");
    cr_assert_eq(policy->main->allow.count, 2);
    cr_assert_eq(policy->secrets.count, 0);
    cr_assert(strstr(policy->notes.items[0].text, "takes a key"));
}

static bool allows(const char *url) {
    AUTO_POLICY struct policy *policy = load_with("", "npm");
    return judge(policy, "GET", url).reason == REASON_NONE;
}

Test(optional_presets, a_tool_is_asked_again_only_when_its_settings_change) {
    write_in_home("bin/npm", "#!/bin/sh\ncat \"$HOME/answer\"\n");
    write_in_home("answer", "https://first.test/\n");
    cr_assert(allows("https://first.test/x"));
    write_in_home("answer", "https://second.test/\n");
    cr_assert(allows("https://first.test/x"));
    write_in_home("etc/npmrc", "registry=https://second.test/");
    cr_assert(allows("https://second.test/x"));
    write_in_home("answer", "https://third.test/\n");
    setenv("NPM_CONFIG_PREFIX", "/nowhere", 1);
    cr_assert(allows("https://third.test/x") && !allows("https://second.test/x"));
}
