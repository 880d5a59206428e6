#include "proxy/commands/project.h"

#include "conf/project/trust.h"

bool source_read_with_project(struct invocation *invocation, bool skips_project, struct policy_source *source,
                              struct error *error) {
    project_policy_vector found = {0};
    if (!skips_project && !project_policies_find(&invocation->arena, &found, error))
        return false;
    vector_each (project, &found) {
        const char *remark = project_policy_remark(project);
        log_line("%s: %s", project->path,
                 remark ? remark : "included, since you trust it; --no-project leaves it out");
    }
    project_policies_apply(&invocation->arena, &found, source);
    return policy_source_read(&invocation->arena, invocation->policy_path, !source->layers.count, source,
                              error);
}
