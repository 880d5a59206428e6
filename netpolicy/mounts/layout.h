/* The fixed names and places that programs in a sandbox see. */
#pragma once

#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
#define SANDBOX_WORKSPACE "/workspace"
#define SANDBOX_INIT "/.netpolicy" /* only in a sandbox that has its own copy of init */
#define SANDBOX_GIT_SETTINGS "/etc/gitconfig"
#define SANDBOX_JAVA_STORE "/etc/ssl/certs/java/cacerts" /* where Debian's Java looks */
