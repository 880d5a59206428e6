/* A preset knows its service's `form_field` and `masked_field`. They hold as well for the policy's own rules
 * for that service, which would otherwise let a credential in or out. */
#include "conf/judging/matcher.h"
#include "conf/judging/rule_url.h"
#include "conf/presets/file.h"

void preset_note_fields(struct loader *loader, const struct draft *draft) {
    if (draft->has_auth && !strpbrk(draft->url->text, "{*"))
        vector_push(
            &loader->scratch, &loader->service_fields,
            ((struct service_fields){draft->url->text, draft->auth.form_field, draft->auth.masked_field}));
}

/* Those of the longest URL that this one is under, or NULL. */
static const struct service_fields *find_fields(const struct loader *loader, const struct url *url) {
    if (url->origin.scheme != SCHEME_HTTPS || url->origin.port != 443)
        return NULL;
    AUTO_FREE char *text = memory_format("https://%s%.*s/", url->origin.host.name, SLICE_ARGS(url->path));
    const struct service_fields *found = NULL;
    vector_each (fields, &loader->service_fields) {
        size_t length = strlen(fields->url);
        if (strncmp(text, fields->url, length) == 0 && text[length] == '/' &&
            (!found || length > strlen(found->url)))
            found = fields;
    }
    return found;
}

void preset_lend_fields(struct loader *loader, struct rule *rule) {
    AUTO_ARENA struct arena scratch = {0};
    struct rule_url parsed;
    if (!loader->service_fields.count || !rule->credential ||
        rule_url_parse(&scratch, rule, RULE_ALLOW, &parsed))
        return;
    const struct service_fields *fields = find_fields(loader, &parsed.url);
    if (!fields)
        return;
    struct auth auth = rule->credential->auth;
    if (!auth.form_field && (auth.type == AUTH_BEARER || auth.type == AUTH_HEADER))
        auth.form_field = fields->form_field;
    auth.masked_field = auth.masked_field ? auth.masked_field : fields->masked_field;
    rule->credential = credential_intern(loader, auth.parts[PART_SECRET], &auth);
    matcher_add_credential(loader->policy->echoes, &parsed, rule->credential);
}
