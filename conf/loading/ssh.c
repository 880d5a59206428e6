#include "conf/loading/ssh.h"

#include "conf/judging/ssh_login.h"
#include "conf/loading/values.h"
#include "conf/loading/written_rule.h"
#include "conf/loading/yielding.h"
#include "conf/model/ssh_target.h"

static bool read_ssh_target(struct loader *loader, const struct node *node, void *slot) {
    struct ssh_target target;
    if (!expect_text(loader, node))
        return false;
    const char *problem = ssh_target_parse(&loader->scratch, node->text, &target);
    return problem ? reject(loader, node, "cannot use '%s': %s", node->text, problem)
                   : read_texts(loader, node, slot);
}

bool read_ssh_targets(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_ssh_target, slot);
}

static const char *tunnel_for(struct loader *loader, const char *text, struct ssh_target *target) {
    AUTO_BUFFER struct buffer url = {0};
    ssh_target_parse(&loader->scratch, text, target);
    origin_append(&(struct origin){SCHEME_TCP, target->port ? target->port : SSH_PORT, target->host}, &url);
    return arena_format(&loader->scratch, "%s", buffer_string(&url));
}

void drop_yielding_ssh_targets(struct loader *loader, const struct node *node, string_vector *targets) {
    string_vector kept = {0};
    vector_each (text, targets) {
        struct ssh_target target;
        struct rule_url parsed;
        struct rule rule = {
            .url = tunnel_for(loader, *text, &target), .place = node->place, .layer = loader->layer.kind};
        if (rule_url_parse(&loader->scratch, &rule, RULE_ALLOW, &parsed) ||
            !layer_rule_yields(loader, &rule, &parsed))
            vector_push(loader->arena, &kept, *text);
    }
    *targets = kept;
}

/* The host may have a private address: it is in the caller's known_hosts, and a company's git server is
 * seldom public. */
static bool add_tunnel(struct loader *loader, const char *origin, const char *url) {
    struct written_rule written = {.rule = {.place = {.file = origin}, .defers_to_earlier = true},
                                   .is_from_flag = true};
    rule_permit_private_addresses(loader->arena, &written.rule);
    return written_rule_add(loader, &written, url, RULE_ALLOW);
}

bool read_ssh_rules(struct loader *loader, bool takes_flags) {
    vector_each (text, &loader->profile->sandbox.lists[SETTING_SSH]) {
        struct ssh_target target;
        const char *url = tunnel_for(loader, *text, &target);
        if (!ssh_login_check_limits(loader->profile, &target.host, loader->error))
            return fail_within(loader->error, "sandbox.ssh %s", *text);
        if (!add_tunnel(loader, "sandbox.ssh", url))
            return false;
    }
    vector_each (url, &loader->source->ssh_tunnels)
        if (takes_flags && !add_tunnel(loader, "--ssh", *url))
            return false;
    return true;
}
