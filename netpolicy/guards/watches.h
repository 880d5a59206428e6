/* A cover is a mount, and the kernel drops it when the host replaces or removes the file below. This hears of
 * that by inotify, and covers the new file. It works in the sandbox's mount namespace. */
#pragma once

#include "base/list.h"
#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

#include <sys/stat.h>

struct watches {
    int inotify;
    int workshop;
    int record;
    struct notices *notices; /* a NOTICE_FAILED among them means that the sandbox must end */
    /* Whether all that is now at the cover's path is from a commit of the user's. */
    bool (*is_known)(const struct watches *watches, const struct fact *cover);
    bool has_started; /* the command may be running */

    struct table folders_by_number;
    struct list folders;
    size_t folder_count;
    struct table spots_by_name;
    struct table removable_names;
    struct list unsettled;
    struct table removed; /* the covers whose files the sandbox has removed */
    uint64_t bytes_heard;
};

void watches_add(struct watches *watches, const struct fact *cover);
/* Handles what has happened. Returns the milliseconds until it must be called again, or -1. */
int watches_handle(struct watches *watches);
/* Whether any removable cover has this name. */
bool watches_know_name(const struct watches *watches, const char *name);
/* If a removable cover has this name in this folder, gives it up and returns the folder's descriptor; else
 * -1. */
int watches_give_up_cover(struct watches *watches, const struct stat *folder, const char *name);
