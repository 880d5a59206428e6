/* The fixed names and places that programs in a sandbox see. */
#pragma once

#include <stddef.h>

#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
#define SANDBOX_WORKSPACE "/workspace"
#define SANDBOX_GIT_SETTINGS "/etc/gitconfig"
#define SANDBOX_JAVA_STORE "/etc/ssl/certs/java/cacerts" /* where Debian's Java looks */

#define IMAGE_HOME "/root"
#define IMAGE_GIT_SETTINGS "/etc/git/settings"
#define IMAGE_OWN_FILES "/.sandbox" /* holds our generated files; their usual paths are links to here */
#define IMAGE_ROOT "/.layers/root"  /* where the image's root is put together, and where gVisor finds it */

/* Besides /tmp, these stay writable when an image's root is not. */
static const char *const image_private_folders[] = {"/run", IMAGE_HOME, SANDBOX_WORKSPACE, NULL};
#define AUTHORITY_NAME "credproxy.pem" /* the file of the proxy's CA, among the system's certificates */
