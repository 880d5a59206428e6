#include "netpolicy/rootfs/everyday.h"

#include "base/memory.h"

#include <string.h>

static const char names[] =
    /* Shells, and coreutils. */
    " sh bash dash zsh [ b2sum base32 base64 basename cat chgrp chmod chown cksum comm cp csplit cut date"
    " dd df dirname du echo env expand expr false fmt fold head id install join link ln ls md5sum mkdir"
    " mkfifo mktemp mv nice nl nohup nproc numfmt od paste printenv printf pwd readlink realpath rm rmdir"
    " seq sha1sum sha256sum sha512sum shuf sleep sort split stat stdbuf stty sync tac tail tee test timeout"
    " touch tr true truncate tsort tty uname uniq unlink wc whoami yes"
    /* Text, files and processes. */
    " awk gawk cmp diff diff3 egrep envsubst fgrep file find flock getopt gettext grep hexdump iconv jq kill"
    " less more patch pgrep pkill ps rg sed sqlite3 tree uuidgen which xargs xmllint"
    /* Archives. */
    " bsdtar bunzip2 bzcat bzip2 gunzip gzip lz4 lzma tar unxz unzip unzstd xz xzcat zcat zip zstd zstdcat"
    /* The terminal. */
    " clear infocmp reset tabs tic tput tset"
    /* The network. */
    " curl git git-receive-pack git-upload-archive git-upload-pack openssl rsync scp ssh ssh-keygen wget ";

bool everyday_has(const char *name) {
    AUTO_FREE char *word = memory_format(" %s ", name);
    return strstr(names, word) != NULL;
}
