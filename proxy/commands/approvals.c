/* `pending`, `approve` and `deny`. */
#include "base/file.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/running.h"
#include "proxy/worker/inspect/actions.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct slice text_of(const json_t *question, const char *key) {
    return json_text(json_object_get(question, key));
}

static bool is_wanted(const struct proxy_search *search, const json_t *question) {
    struct slice wanted = slice_of(search->sandbox);
    return !search->sandbox || slice_equals(wanted, text_of(question, "sandbox")) ||
           slice_equals(wanted, text_of(question, "name"));
}

static bool offers(const json_t *question, const char *answer) {
    const json_t *answers = json_object_get(question, "answers");
    for (size_t i = 0; i < json_array_size(answers); i++)
        if (slice_equals(json_text(json_array_get(answers, i)), slice_of(answer)))
            return true;
    return false;
}

static void print_question(const json_t *question, const char *flag) {
    struct slice id = text_of(question, "id");
    struct slice name = text_of(question, "name");
    print_line("%.*s  from %.*s, refused in %lld s unless it is answered", SLICE_ARGS(id),
               SLICE_ARGS(name.length ? name : text_of(question, "sandbox")),
               json_integer_value(json_object_get(question, "expires_in_s")));
    for (struct slice rest = text_of(question, "text"); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        print_line("  %.*s", SLICE_ARGS(line));
    }
    if (offers(question, "always"))
        print_line("  `always` %.*s", SLICE_ARGS(text_of(question, "always")));
    print_line("  to answer: credproxy approve %s%s%s%.*s, or credproxy deny %s%.*s", flag,
               offers(question, "sandbox") ? "[--for-sandbox] " : "",
               offers(question, "always") ? "[--always] " : "", SLICE_ARGS(id), flag, SLICE_ARGS(id));
}

static const json_t *find_question(const struct proxy_search *search, const char *id, int *socket,
                                   struct error *error) {
    vector_each (proxy, &search->found) {
        const json_t *questions = json_object_get(proxy->status, "questions");
        for (size_t i = 0; i < json_array_size(questions); i++) {
            const json_t *question = json_array_get(questions, i);
            *socket = proxy->socket;
            if (is_wanted(search, question) && slice_equals(text_of(question, "id"), slice_of(id)))
                return question;
        }
    }
    error_set(error,
              "no open question has the id '%s'; it may have been answered, withdrawn or left too long. See "
              "`credproxy pending`",
              id);
    return NULL;
}

/* The sandbox wrote these bytes, so a terminal gets them only as text. */
static bool print_body(const struct proxy_search *search, const char *id, struct error *error) {
    AUTO_CLOSE int file = memfd_create("body", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer shown = {0};
    struct control_message request = {
        CONTROL_GET_BODY, {slice_of(id)}, .descriptors = {file}, .descriptor_count = 1};
    int socket = -1;
    if (!find_question(search, id, &socket, error) || !control_ask(socket, "the proxy", &request, error))
        return false;
    if (lseek(file, 0, SEEK_SET) < 0 || !descriptor_read(file, SIZE_MAX / 2, &body))
        return fail(error, "cannot read the body: %m");
    if (!buffer_length(&body))
        return fail(error, "the proxy holds no whole body for %s", id);
    if (isatty(STDOUT_FILENO)) {
        quote_text(&shown, buffer_slice(&body), SIZE_MAX / 2);
        puts(buffer_string(&shown));
    } else {
        fwrite(buffer_slice(&body).data, 1, buffer_length(&body), stdout);
    }
    return true;
}

static int run_pending(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {.may_find_none = true};
    bool is_json = false;
    const char *body_of = NULL;
    invocation_parse(invocation,
                     (const struct flag[]){
                         PROXY_SEARCH_FLAGS(search), {"json", &is_json}, {"body", .value = &body_of}, {0}});
    struct error error;
    if (!proxies_find(invocation, &search, &error))
        return error_report(false, &error, EXIT_FAILURE);
    if (body_of)
        return error_report(print_body(&search, body_of, &error), &error, EXIT_FAILURE);
    AUTO_JSON json_t *all = json_array();
    vector_each (proxy, &search.found) {
        const json_t *questions = json_object_get(proxy->status, "questions");
        for (size_t i = 0; i < json_array_size(questions); i++)
            if (is_wanted(&search, json_array_get(questions, i)))
                json_array_append(all, json_array_get(questions, i));
    }
    if (!search.found.count)
        log_line("no proxy was found; name a shared one with -c FILE or --proxy SOCKET");
    if (is_json)
        json_print(all);
    else if (!json_array_size(all))
        print_line("no request waits for an answer");
    AUTO_BUFFER struct buffer flag = {0};
    if (search.control || invocation->policy_path) {
        buffer_append(&flag, search.control ? SLICE("--proxy ") : SLICE("-c "));
        buffer_append_shell_word(&flag, slice_of(search.control ? search.control : invocation->policy_path));
        buffer_append_byte(&flag, ' ');
    }
    for (size_t i = 0; !is_json && i < json_array_size(all); i++) {
        printf("%s", i ? "\n" : "");
        print_question(json_array_get(all, i), buffer_string(&flag));
    }
    return EXIT_SUCCESS;
}

/* `effect` is the key of what the question says that this answer does, or NULL. */
static int send_answer(struct invocation *invocation, struct proxy_search *search, const char *answer,
                       const char *effect) {
    const char *id = invocation->arguments[0];
    struct error error;
    int socket = -1;
    search->may_find_none = true;
    if (!proxies_find(invocation, search, &error))
        return error_report(false, &error, EXIT_FAILURE);
    const json_t *question = find_question(search, id, &socket, &error);
    if (!question ||
        !control_ask(socket, "the proxy",
                     &(struct control_message){CONTROL_ANSWER, {slice_of(id), slice_of(answer)}}, &error))
        return error_report(false, &error, EXIT_FAILURE);
    print_line("%s: %.*s", strcmp(answer, "no") == 0 ? "refused" : "approved",
               SLICE_ARGS(text_of(question, "summary")));
    if (effect)
        print_line("this %.*s", SLICE_ARGS(text_of(question, effect)));
    return EXIT_SUCCESS;
}

static int run_approve(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {0};
    bool is_once = false;
    bool is_for_sandbox = false;
    bool is_always = false;
    invocation_parse(invocation, (const struct flag[]){PROXY_SEARCH_FLAGS(search),
                                                       {"once", &is_once},
                                                       {"for-sandbox", &is_for_sandbox},
                                                       {"always", &is_always},
                                                       {0}});
    if (is_once + is_for_sandbox + is_always > 1)
        invocation_reject(invocation, "give only one of --once, --for-sandbox and --always");
    if (is_always)
        return send_answer(invocation, &search, "always", "always");
    return is_for_sandbox ? send_answer(invocation, &search, "sandbox", "for_sandbox")
                          : send_answer(invocation, &search, "once", NULL);
}

static int run_deny(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {0};
    invocation_parse(invocation, (const struct flag[]){PROXY_SEARCH_FLAGS(search), {0}});
    return send_answer(invocation, &search, "no", NULL);
}

const struct command pending_command = {
    .name = "pending",
    .usage = "[-c FILE] [--sandbox ID] [--proxy SOCKET] [--json | --body ID]",
    .summary = "List the requests that wait for a person's answer",
    .details = PROXY_SEARCH_HELP "      --json           print an array, with an object for each question\n"
                                 "      --body ID        print the whole body of that question's request\n",
    .examples = {{"See what your sandboxes are waiting for", "credproxy pending"}},
    .run = run_pending,
    .usage_status = EXIT_USAGE,
};
const struct command approve_command = {
    .name = "approve",
    .usage = "[-c FILE] [--sandbox ID] [--proxy SOCKET] [--once | --for-sandbox | --always] ID",
    .summary = "Send a request that waits for an answer",
    .details = "      --once           send only the request that was shown (the default)\n"
               "      --for-sandbox    allow the like of it until its sandbox ends\n"
               "      --always         write a rule for it into the policy\n" PROXY_SEARCH_HELP
               "\nOnly a request that no rule allows can be approved more than once.\n",
    .examples = {{"Send the request that `credproxy pending` lists with this id",
                  "credproxy approve 5f2c9a1e"}},
    .run = run_approve,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
const struct command deny_command = {
    .name = "deny",
    .usage = "[-c FILE] [--sandbox ID] [--proxy SOCKET] ID",
    .summary = "Refuse a request that waits for an answer",
    .details = PROXY_SEARCH_HELP,
    .examples = {{"Refuse the request that `credproxy pending` lists with this id",
                  "credproxy deny 5f2c9a1e"}},
    .run = run_deny,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
