#include "conf/model/ssh_target.h"

const char *ssh_target_parse(struct arena *arena, const char *text, struct ssh_target *target) {
    const char *at = strrchr(text, '@');
    const char *authority = at ? at + 1 : text;
    *target = (struct ssh_target){.user = at ? arena_copy(arena, text, (size_t)(at - text)) : NULL};
    if (strchr(text, '/') || text[0] == '-' || authority[0] == '-' ||
        (at && !slice_is_word(slice_of(target->user), SSH_USER_PUNCTUATION)))
        return "it must be [USER@]HOST[:PORT], with no scheme or path";
    const char *problem = authority_parse(slice_of(authority), &target->host, &target->port);
    target->name = target->host.is_address ? arena_format(arena, "%s", target->host.name)
                                           : arena_copy(arena, authority, strcspn(authority, ":"));
    return problem;
}
