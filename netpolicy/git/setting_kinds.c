#include "netpolicy/git/setting_kinds.h"

/* The names are separated by spaces. A name that ends in a dot stands for every setting with that prefix.
 * user.signingkey and gpg.format are left out, since they choose the key that a later sandbox signs with. */
static const struct {
    enum setting_kind kind;
    const char *names;
} kinds[] = {
    {SETTING_REMOTE, "remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote branch.*.pushremote "
                     "submodule.*.url"},
    {SETTING_INERT,
     "core.repositoryformatversion core.bare core.logallrefupdates core.sharedrepository core.splitindex "
     "core.fsync core.symlinks core.ignorecase extensions.objectformat extensions.refstorage "
     "extensions.partialclone extensions.relativeworktrees extensions.preciousobjects "
     "extensions.compatobjectformat extensions.submodulepathconfig index. splitindex. remote.*.mirror "
     "remote.*.push "
     "clean.requireforce gc.pruneexpire gc.reflogexpire gc.reflogexpireunreachable gc.worktreepruneexpire "
     "receive.denycurrentbranch receive.denynonfastforwards receive.denydeletes http.receivepack "
     "commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign worktree.userelativepaths"},
    {SETTING_PLAIN,
     "advice. color. column. i18n. log. pretty. rerere. stash. status. versionsort. grep. checkout. "
     "user.name user.email user.useconfigonly author.name author.email committer.name committer.email "
     "core.abbrev core.autocrlf core.bigfilethreshold core.checkstat core.commentchar core.commentstring "
     "core.commitgraph core.compression core.eol core.filemode core.longpaths core.multipackindex "
     "core.precomposeunicode core.preloadindex core.quotepath core.safecrlf core.sparsecheckout "
     "core.sparsecheckoutcone core.trustctime core.untrackedcache core.whitespace extensions.worktreeconfig "
     "am.keepcr am.threeway apply.ignorewhitespace apply.whitespace blame.coloring blame.date "
     "blame.showemail "
     "branch.autosetupmerge branch.autosetuprebase branch.sort branch.*.description branch.*.gh-merge-base "
     "branch.*.github-pr-base-branch branch.*.github-pr-owner-number branch.*.merge branch.*.rebase "
     "branch.*.vscode-merge-base clone.defaultremotename commit.cleanup commit.status commit.verbose "
     "diff.algorithm diff.colormoved diff.colormovedws diff.context diff.indentheuristic diff.mnemonicprefix "
     "diff.noprefix diff.renamelimit diff.renames diff.submodule diff.wserrorhighlight diff.*.xfuncname "
     "fetch.all fetch.fsckobjects fetch.parallel fetch.prune fetch.recursesubmodules fetch.writecommitgraph "
     "format.pretty format.signoff format.subjectprefix gc.auto gc.autodetach gc.autopacklimit "
     "gc.writecommitgraph http.lowspeedlimit http.lowspeedtime http.postbuffer http.version "
     "init.defaultbranch "
     "lfs.repositoryformatversion lfs.*.access lfs.*.locksverify maintenance.auto maintenance.autodetach "
     "merge.autostash merge.conflictstyle merge.directoryrenames merge.ff merge.log merge.renamelimit "
     "merge.renames merge.renormalize merge.stat pack.compression pack.threads protocol.version "
     "pull.autostash pull.ff pull.rebase push.autosetupremote push.default push.followtags "
     "rebase.abbreviatecommands rebase.autosquash rebase.autostash rebase.forkpoint "
     "rebase.missingcommitscheck rebase.rebasemerges rebase.stat rebase.updaterefs remote.*.fetch "
     "remote.*.followremotehead remote.*.gh-resolved remote.*.partialclonefilter remote.*.promisor "
     "remote.*.prune remote.*.skipdefaultupdate remote.*.skipfetchall remote.*.tagopt submodule.active "
     "submodule.fetchjobs submodule.recurse submodule.*.active submodule.*.branch submodule.*.ignore "
     "tag.sort "
     "transfer.fsckobjects worktree.guessremote"},
};

static bool is_among(struct slice names, struct slice name) {
    for (struct slice known; (known = slice_take_word(&names, " ")).length;)
        if (slice_equals(known, slice_ends_with(known, SLICE(".")) ? slice_first(name, known.length) : name))
            return true;
    return false;
}

/* "helper::address" and an unknown "scheme://" make git run a helper program. An address that starts with "-"
 * could reach another program as an option. */
static bool names_helper(const char *address) {
    const char *scheme_end = strstr(address, "://");
    struct slice scheme = {address, scheme_end ? (size_t)(scheme_end - address) : 0};
    return address[0] == '-' || strncmp(address + strcspn(address, ":"), "::", 2) == 0 ||
           (scheme_end && !is_among(SLICE("https http ssh git file"), scheme));
}

enum setting_kind git_setting_kind(const struct git_setting *setting) {
    AUTO_FREE char *name =
        memory_format("%s.%s%s", setting->section, setting->subsection ? "*." : "", setting->key);
    size_t i = 0;
    while (i < COUNT_OF(kinds) && !is_among(slice_of(kinds[i].names), slice_of(name)))
        i++;
    if (i == COUNT_OF(kinds) || (setting->subsection && setting->subsection[0] == '-') ||
        (kinds[i].kind == SETTING_REMOTE && (!setting->value || names_helper(setting->value))))
        return SETTING_MAY_RUN;
    return kinds[i].kind;
}

bool git_address_is_on_network(const char *address) {
    return address[strcspn(address, ":/")] == ':' && strncmp(address, "file://", strlen("file://")) != 0;
}
