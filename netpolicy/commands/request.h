/* The flags of the commands that make a sandbox, and the launch that they ask for. */
#pragma once

#include "base/command.h"
#include "conf/project/trust.h"
#include "netpolicy/client/staying.h"

struct request {
    struct launch launch;
    struct policy_source source;
    project_policy_vector projects; /* found when the policy is read */
    const char *learned_path;       /* the file of --learn, or NULL */
    bool fails_on_deny;
};

#define REQUEST_FLAGS_HELP                                                                               \
    "      --allow URL      also allow this, with no credential\n"                                       \
    "      --preset NAME[:read]   also allow a service, with the key in its usual variable\n"            \
    "      --profile NAME   take that profile's rules, in place of the top level's\n"                    \
    "      --learn FILE     allow every public host, and write the rules that the run needed\n"          \
    "      --ask            hold what no rule allows, and ask you about it\n"                            \
    "      --proxy SOCKET   use the shared proxy at this control socket\n"                               \
    "      --netns NAME     join a network from `netpolicy apply`, and use its proxy (root only)\n"      \
    "      --publish [HOST_PORT:]PORT   let the host's localhost reach a server inside; 0:PORT takes a " \
    "free port\n"                                                                                        \
    "      --host-port PORT     let localhost:PORT inside reach the host's\n"                            \
    "      --socket PATH[:INSIDE]   let it reach one of the host's unix sockets\n"                       \
    "      --ssh [USER@]HOST[:PORT]   let ssh log in to this host, by your ssh-agent\n"                  \
    "      --sign-commits   let git sign commits and tags, by your ssh-agent\n\n"                        \
    "      --image REFERENCE    run as root on a container image, in place of the host's system\n"       \
    "      --copy PATH[:INSIDE] give it its own copy of a folder, for `netpolicy diff` and `accept`\n"   \
    "      --ro PATH[:INSIDE]   mount a folder or file read-only\n"                                      \
    "      --rw PATH[:INSIDE]   mount one writable\n"                                                    \
    "      --hide PATH      make a part of a mount look empty\n"                                         \
    "      --home DIR       keep the sandbox's home folder here between runs\n"                          \
    "      --no-tools       do not mount the command and the tools on your PATH\n"                       \
    "      --noexec         run no program from /tmp and the other private folders\n"                    \
    "      --env NAME[=VALUE]   set a variable, or pass the caller's on\n\n"                             \
    "      --timeout 30m, --memory 2G, --cpus 1.5, --pids 512, --open-files 1024, --tmp-size 1G,\n"      \
    "      --root-size 4G, --max-output 1M   limits; each also takes `unlimited`\n"                      \
    "      --max-tokens 2M, --max-usd 5   the most that its calls to models may use or cost\n"           \
    "      --runtime native|gvisor\n"                                                                    \
    "      --name NAME      label it, for the audit log and for `netpolicy exec` and `kill`\n"

#define REQUEST_IDLE_HELP \
    "      --idle 30m       end it when no command has run for this long; also takes `unlimited`\n"

#define REQUEST_RESULT_HELP                                                                 \
    "      --json           print the result and the command's output as one JSON object\n" \
    "      --fail-on-deny   exit with 123 if the command succeeded but was refused something\n"

/* Exits if the flags are wrong. `own_flags` are the command's further ones, and may be NULL. */
void request_parse(struct invocation *invocation, struct request *request, const struct flag *own_flags);
/* The same for a sandbox that stays. */
void request_parse_staying(struct invocation *invocation, struct request *request,
                           const struct flag *own_flags);
/* False if set-up failed. The caller frees the result either way. */
bool request_run(struct request *request, struct result *result, struct error *error);
/* As staying_begin(). */
bool request_begin(struct request *request, bool is_tied, struct staying *staying, struct error *error);
/* Prints how a command ended, and returns our exit status. `failure` is NULL if the command ran. */
int request_conclude(struct result *result, const struct error *failure, bool is_json, bool fails_on_deny,
                     bool has_private_proxy);
