/* PHP needs its settings to load its extensions. They are no package's files, and may hold passwords and
 * licence keys, so the sandbox gets a php.ini with only the extensions, the switches and the small numbers.
 */
#pragma once

#include "netpolicy/rootfs/generated_files.h"

void php_add_settings(struct arena *arena, generated_file_vector *files);
