#include "conf/presets/fields.h"

#include "conf/judging/matcher_index.h"
#include "conf/judging/rule_url.h"
#include "conf/loading/auth.h"

void service_fields_note(struct loader *loader, const struct written_rule *written,
                         service_fields_vector *known) {
    if (written->has_auth && !strpbrk(written->url->text, "{*"))
        vector_push(&loader->scratch, known,
                    ((struct service_fields){.url = written->url->text,
                                             .form_field = written->auth.form_field,
                                             .masked_field = written->auth.masked_field}));
}

/* Returns the fields of the longest known URL that `url` is at or below, or NULL. */
static const struct service_fields *find_fields(const service_fields_vector *known, const struct url *url) {
    if (url->origin.scheme != SCHEME_HTTPS || url->origin.port != 443)
        return NULL;
    AUTO_FREE char *text = memory_format("https://%s%.*s/", url->origin.host.name, SLICE_ARGS(url->path));
    const struct service_fields *found = NULL;
    vector_each (fields, known) {
        size_t length = strlen(fields->url);
        if (strncmp(text, fields->url, length) == 0 && text[length] == '/' &&
            (!found || length > strlen(found->url)))
            found = fields;
    }
    return found;
}

void service_fields_inherit(struct loader *loader, const service_fields_vector *known, struct rule *rule) {
    AUTO_ARENA struct arena scratch = {0};
    struct rule_url parsed;
    if (!known->count || !rule->credential || rule_url_parse(&scratch, rule, RULE_ALLOW, &parsed))
        return;
    const struct service_fields *fields = find_fields(known, &parsed.url);
    if (!fields)
        return;
    struct auth auth = rule->credential->auth;
    if (!auth.form_field && (auth.type == AUTH_BEARER || auth.type == AUTH_HEADER))
        auth.form_field = fields->form_field;
    auth.masked_field = auth.masked_field ? auth.masked_field : fields->masked_field;
    rule->credential = credential_intern(loader, auth.parts[PART_SECRET], &auth);
    matcher_add_credential(loader->policy->credentials_by_host, &parsed, rule->credential);
}
