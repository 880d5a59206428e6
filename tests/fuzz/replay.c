/* Stands in for libFuzzer where there is none: runs the harness once on each file. */
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    INPUT_SIZE_LIMIT = 1024 * 1024
};

int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        AUTO_BUFFER struct buffer content = {0};
        struct error error;
        if (!file_read(paths[i], INPUT_SIZE_LIMIT, &content, &error))
            return error_report(false, &error, EXIT_FAILURE);
        fprintf(stderr, "Running: %s\n", paths[i]);
        AUTO_FREE char *exact = fuzz_copy(buffer_slice(&content));
        LLVMFuzzerTestOneInput((const uint8_t *)exact, buffer_length(&content));
    }
    return EXIT_SUCCESS;
}
