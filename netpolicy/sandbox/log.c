#include "netpolicy/sandbox/log.h"

#include "base/control.h"
#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LOG_SIZE_LIMIT = 16 * 1024 * 1024,
    ANSWER_PATIENCE_MS = 500, /* a launcher that is stuck must still be killed */
};

/* The writers share one position, which is how much has been written. The seal makes a write past the limit
 * fail. */
bool log_open(struct log *log, struct error *error) {
    struct rlimit file_size = {0};
    getrlimit(RLIMIT_FSIZE, &file_size);
    off_t size = file_size.rlim_cur < LOG_SIZE_LIMIT ? (off_t)file_size.rlim_cur : LOG_SIZE_LIMIT;
    *log = (struct log){memfd_create("netpolicy-log", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    return (log->file >= 0 && ftruncate(log->file, size) == 0 &&
            fcntl(log->file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) == 0) ||
           fail(error, "cannot make the sandbox's log: %m");
}

/* gVisor writes to the log too, and what it writes must not steer a terminal. */
static void replace_controls(char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool is_c1 = (uint8_t)text[i] == 0xc2 && i + 1 < length && ((uint8_t)text[i + 1] & 0xe0) == 0x80;
        if (is_c1)
            text[i + 1] = '?';
        if (is_c1 || (ascii_is_control(text[i]) && text[i] != '\n' && text[i] != '\t'))
            text[i] = '?';
    }
}

void log_take(struct log *log, size_t most, struct buffer *lines) {
    off_t written = log->file >= 0 ? lseek(log->file, 0, SEEK_CUR) : 0;
    if (written <= (off_t)log->shown)
        return;
    size_t wanted = (uint64_t)written - log->shown < most ? (size_t)((uint64_t)written - log->shown) : most;
    char *room = buffer_reserve(lines, wanted);
    ssize_t count = pread(log->file, room, wanted, (off_t)log->shown);
    size_t length = count > 0 ? (size_t)count : 0;
    const char *last_end = length == most ? memrchr(room, '\n', length) : NULL;
    length = last_end ? (size_t)(last_end + 1 - room) : length;
    replace_controls(room, length);
    buffer_commit(lines, length);
    log->shown += length;
}

void log_take_over(int door, struct log *log) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer = {CONTROL_WELCOME};
    bool is_asked = control_send(door, &(struct control_message){CONTROL_TAKE_LOG});
    while (is_asked && answer.type == CONTROL_WELCOME &&
           poll(&(struct pollfd){door, POLLIN}, 1, ANSWER_PATIENCE_MS) > 0 &&
           control_receive(door, &storage, &answer))
        continue;
    if (answer.descriptor_count && slice_to_number(answer.fields[0], LOG_SIZE_LIMIT, &log->shown)) {
        descriptor_close(&log->file);
        log->file = answer.descriptors[0];
    }
}

void log_show(struct log *log) {
    AUTO_BUFFER struct buffer lines = {0};
    log_take(log, LOG_SIZE_LIMIT, &lines);
    descriptor_write(STDERR_FILENO, buffer_slice(&lines)); /* a failure here has nowhere to go */
}

static const char *folder_of_ended(struct arena *arena) {
    const char *state = location_launcher_state(arena);
    return state ? path_absolute(arena, state, "ended") : NULL;
}

void log_leave(struct log *log, const char *id, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer lines = {0};
    struct error unheard; /* nobody is left to tell */
    log_take(log, LOG_SIZE_LIMIT, &lines);
    const char *folder = buffer_length(&lines) ? folder_of_ended(&arena) : NULL;
    if (folder && location_make_launcher_folder(folder, &unheard))
        file_publish(arena_format(&arena, "%s/%s=%s=", folder, id, name ? name : ""), buffer_slice(&lines),
                     &unheard);
}

void log_show_left(const char *id_or_name) {
    AUTO_ARENA struct arena arena = {0};
    const char *path = folder_of_ended(&arena);
    AUTO_CLOSE int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries) {
        AUTO_BUFFER struct buffer lines = {0};
        struct slice rest = slice_of(entry->name);
        struct slice id = slice_take_until(&rest, '=');
        struct slice name = slice_take_until(&rest, '=');
        bool is_wanted =
            !id_or_name || slice_equals(id, slice_of(id_or_name)) || slice_equals(name, slice_of(id_or_name));
        if (rest.length /* a draft */ || !is_wanted ||
            !folder_read_file(folder, entry->name, LOG_SIZE_LIMIT, &lines) ||
            unlinkat(folder, entry->name, 0) < 0)
            continue;
        log_line("the sandbox %.*s has ended, and had this to say:", SLICE_ARGS(name.length ? name : id));
        descriptor_write(STDERR_FILENO, buffer_slice(&lines));
    }
}
