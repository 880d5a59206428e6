#include "conf/loading/findings.h"

bool findings_get(struct loader *loader, const char *topic, finder *find, const void *context,
                  string_vector *found) {
    string_vector *recorded = &loader->policy->findings;
    /* Each profile of the file has topics of its own, since a finder also adds files and variables to it. */
    topic = arena_format(&loader->scratch, "%s %s", loader->base, topic);
    const char *prefix = arena_format(&loader->scratch, "%s\n", topic);
    if (!loader->source->has_findings && !table_get(&loader->seen, recorded, slice_of(topic))) {
        table_put(&loader->seen, recorded, slice_of(topic), recorded);
        string_vector fresh = {0};
        if (!find(loader, context, &fresh))
            return false;
        vector_each (value, &fresh)
            vector_push(loader->arena, recorded, arena_format(loader->arena, "%s%s", prefix, *value));
    }
    const string_vector *all = loader->source->has_findings ? &loader->source->findings : recorded;
    vector_each (finding, all)
        if (strncmp(*finding, prefix, strlen(prefix)) == 0)
            vector_push(&loader->scratch, found, *finding + strlen(prefix));
    return true;
}
