/* Init from its orders to its exit: the static program that netpolicy carries, and the same code under the
 * sanitizers. */
#include "base/folder.h"
#include "init/init.h"
#include "netpolicy/sandbox/init_file.h"
#include "tests/unit/init/first_process.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

#define STATIC_COMMAND "/sbin/ldconfig" /* glibc links it statically */

struct trial {
    const char *root; /* to run the static program in; NULL runs the linked code */
    struct job_orders job;
    const char *const *command;
    string_vector environment;
    int inherited[2];
    int output;
    struct buffer text; /* what the command wrote */
    int launcher;
};

static int become_init(void *context) {
    const struct trial *trial = context;
    int launcher = fcntl(trial->inherited[0], F_DUPFD_CLOEXEC, 100);
    int orders = fcntl(trial->inherited[1], F_DUPFD_CLOEXEC, 100);
    require(dup2(trial->output, STDOUT_FILENO) >= 0 && dup2(trial->output, STDERR_FILENO) >= 0 &&
            dup2(launcher, INIT_LAUNCHER) >= 0 && dup2(orders, INIT_ORDERS) >= 0 && clearenv() == 0);
    if (!trial->root)
        return init_run(NULL);
    require(chdir(trial->root) == 0);
    int program = open("init", O_PATH | O_CLOEXEC);
    require(chroot("root") == 0 && chdir("/") == 0);
    fexecve(program, (char *[]){"netpolicy", "init", NULL}, (char *[]){NULL});
    return EXIT_TEST_SET_UP_FAILED;
}

/* Plays the launcher's part, and returns init's exit status. */
static int launch(struct trial *trial) {
    AUTO_BUFFER struct buffer bytes = {0};
    struct control_message ready;
    struct error error;
    int pair[2];
    cr_assert(control_pair(pair, &error));
    orders_pack((struct orders){.role = INIT_NATIVE, .job = trial->job}, trial->command, &trial->environment,
                &bytes);
    trial->launcher = pair[0];
    trial->inherited[0] = pair[1];
    trial->inherited[1] = descriptor_holding(buffer_slice(&bytes));
    trial->output = memfd_create("output", MFD_CLOEXEC);
    pid_t init = start_first_process(become_init, trial);
    close(pair[1]);
    cr_assert(control_hear(pair[0], "init", &bytes, &ready, &error), "%s", error.text);
    cr_assert(control_send(pair[0], &(struct control_message){.type = CONTROL_DONE}));
    int status = exit_status_of(process_wait(init));
    cr_assert(descriptor_read_whole(trial->output, &trial->text));
    return status;
}

Test(init, the_program_is_static_small_and_hardened) {
    AUTO_FREE char *bytes = exact_copy(init_program);
    const ElfW(Ehdr) *header = (void *)bytes;
    const ElfW(Phdr) *segments = (void *)(bytes + header->e_phoff);
    bool has_relro = false;
    bool has_stack_segment = false;
    bool binds_at_start = false;
    cr_assert(memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_type == ET_DYN);
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        cr_assert_neq(segment->p_type, PT_INTERP);
        cr_assert_neq(segment->p_flags & (PF_W | PF_X), PF_W | PF_X);
        has_relro |= segment->p_type == PT_GNU_RELRO;
        has_stack_segment |= segment->p_type == PT_GNU_STACK; /* without one, the stack is executable */
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = (void *)(bytes + segment->p_offset); entry->d_tag != DT_NULL; entry++) {
            cr_assert(entry->d_tag != DT_NEEDED && entry->d_tag != DT_TEXTREL);
            binds_at_start |= entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_NOW);
        }
    }
    cr_assert(has_relro && has_stack_segment && binds_at_start);
    cr_assert_lt(init_program.length, 1024 * 1024);
}

Test(init, the_program_runs_a_static_command_in_an_otherwise_empty_root) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer command = {0};
    struct error error;
    const char *folder = mkdtemp(arena_format(&arena, "/tmp/init-test-XXXXXX"));
    cr_assert(folder && file_write(path_absolute(&arena, folder, "init"), 0700, init_program, &error) &&
              folder_make(path_absolute(&arena, folder, "root"), 0700, &error));

    struct trial empty = {.root = folder, .command = (const char *[]){"/command", "--version", NULL}};
    cr_expect_eq(launch(&empty), EXIT_NOT_FOUND);
    cr_expect(
        strstr(buffer_string(&empty.text), "netpolicy: cannot run /command: No such file or directory"));

    cr_assert(
        file_read(STATIC_COMMAND, 1 << 24, &command, &error) &&
        file_write(path_absolute(&arena, folder, "root/command"), 0700, buffer_slice(&command), &error));
    struct trial filled = {.root = folder, .command = empty.command};
    cr_expect_eq(launch(&filled), 0);
    cr_expect(strstr(buffer_string(&filled.text), "ldconfig ("), "%s", buffer_string(&filled.text));

    folder_remove(AT_FDCWD, folder);
    buffer_free(&empty.text);
    buffer_free(&filled.text);
}

Test(init, the_command_gets_its_words_environment_mask_and_limits) {
    struct trial trial = {
        .job = {.umask = 027, .most_files = 40},
        .command =
            (const char *[]){"sh", "-c", "echo \"[$0][$1][$A]\"; umask; ulimit -n; exit 7", "", "a b", NULL},
        .environment = {.items = (const char *[]){"PATH=/usr/bin:/bin", "A=x=y"}, .count = 2},
    };
    cr_assert_eq(launch(&trial), 7);
    assert_slice(buffer_slice(&trial.text), "[][a b][x=y]\n0027\n40\n");
    buffer_free(&trial.text);
}

Test(init, a_file_that_cannot_run_is_named_with_its_control_characters_escaped) {
    struct trial unrunnable = {.command = (const char *[]){"/dev/null", NULL}};
    cr_assert_eq(launch(&unrunnable), EXIT_CANNOT_RUN);
    cr_assert(strstr(buffer_string(&unrunnable.text), "cannot run /dev/null: Permission denied\n"));
    struct trial missing = {.command = (const char *[]){"/a\033b", NULL}};
    cr_assert_eq(launch(&missing), EXIT_NOT_FOUND);
    cr_assert(strstr(buffer_string(&missing.text), "cannot run /a\\x1bb: "));
    buffer_free(&unrunnable.text);
    buffer_free(&missing.text);
}

Test(init, the_launcher_is_told_of_a_time_out) {
    struct trial trial = {.job.timeout_ms = 10, .command = (const char *[]){"/bin/sleep", "600", NULL}};
    struct control_message news;
    cr_assert_eq(launch(&trial), EXIT_TIMED_OUT);
    cr_assert(control_receive(trial.launcher, &trial.text, &news) && news.type == CONTROL_TIMED_OUT);
    buffer_free(&trial.text);
}
