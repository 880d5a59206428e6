/* Reading and writing the files behind the gate. */
#pragma once

#include "base/folder.h"
#include "netpolicy/gate/drafts.h"

struct open_file {
    int real;            /* or -1 */
    struct draft *draft; /* or NULL */
    bool is_view;        /* its content was made for reading, so it matches no real file's identity */
    bool is_shared;      /* another tool may write it in place on the host, so no page of it may be cached */
    bool is_readable;
    struct list writing;
    bool is_sealed; /* it was renamed to where its content may no longer change */
};

/* These three give what the sandbox sees, which may be a draft or a stand-in. */
int gate_status(const struct gate_place *place, struct stat *status);
int gate_list(const struct gate_place *place, struct arena *arena, entry_vector *entries);
int gate_read_whole(const struct gate_place *place, size_t limit, struct buffer *content, mode_t *mode);

/* The flags are open()'s. */
int gate_open_file(const struct gate_place *place, int flags, mode_t mode, struct open_file *file);
/* Makes `copy` a second reader of the same content. */
int open_file_share(const struct open_file *file, struct open_file *copy);
int open_file_descriptor(const struct open_file *file);
int open_file_status(const struct open_file *file, struct stat *status);
int open_file_write(struct open_file *file, struct slice data, uint64_t offset);
int open_file_resize(struct open_file *file, uint64_t size);
int open_file_sync(struct open_file *file);
/* This is called at each close(). A draft is judged now, so that the writer learns of a refusal. */
int open_file_flush(struct open_file *file);
void open_file_close(struct open_file *file);

/* 0 if the sandbox may replace or write the file, by its name alone. */
int gate_check_writing(const struct gate_place *place);
/* Ends the writing through every descriptor that is open on this file. */
void gate_seal(struct gate *gate, const struct stat *status);
mode_t gate_safe_mode(mode_t mode, bool is_folder);
