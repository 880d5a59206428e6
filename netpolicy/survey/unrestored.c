#include "netpolicy/survey/unrestored.h"

#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/guards/aside.h"
#include "netpolicy/host/names.h"

enum {
    FILE_LIMIT = 1000 /* with more files than this, git passes over the whole folder */
};

struct unrestored {
    const struct findings *findings;
    const char *path; /* of the settings themselves */
    size_t count;
};

static void freeze_files(struct folder *folder, void *context) {
    struct unrestored *unrestored = context;
    vector_each (entry, &folder->entries) {
        if (entry->type == DT_DIR || unrestored->count++ >= FILE_LIMIT)
            continue;
        AUTO_FREE char *path = memory_format("%s%s/%s", unrestored->path, folder->path, entry->name);
        findings_add_fact(unrestored->findings, (struct fact){.kind = FACT_FROZEN, .path = path});
    }
}

static bool is_mounted_by_name(const struct survey *survey, const char *path) {
    vector_each (mount, &survey->mounts->user)
        if (strcmp(mount->source, path) == 0)
            return true;
    return false;
}

void unrestored_note(const struct findings *findings, const struct folder *folder,
                     const struct entry *entry) {
    if (findings->mount->kind != MOUNT_WRITABLE ||
        !slice_ends_with(slice_of(entry->name), SLICE(ASIDE_ENDING)) ||
        !entries_find(&folder->entries, ".git"))
        return;
    AUTO_FREE char *path = memory_format("%s%s/%.*s", findings->mount->source, folder->path,
                                         (int)(strlen(entry->name) - strlen(ASIDE_ENDING)), entry->name);
    if (!name_is_project_settings(strrchr(path, '/') + 1) || is_mounted_by_name(findings->survey, path))
        return;
    struct unrestored unrestored = {.findings = findings, .path = path};
    if (entry->type != DT_DIR || !folder_walk(folder->descriptor, entry->name, freeze_files, &unrestored) ||
        unrestored.count > FILE_LIMIT)
        findings_add_fact(findings, (struct fact){.kind = FACT_FROZEN, .path = path});
    notices_add(findings->survey->notices, NOTICE_READ_ONLY, path,
                "git in the sandbox passed over the files that wait in %s; restore or remove that",
                entry->name);
}
