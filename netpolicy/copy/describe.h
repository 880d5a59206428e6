/* Puts a review into words, and into JSON. */
#pragma once

#include "base/json_writer.h"
#include "netpolicy/copy/review.h"

#include <stdio.h>

/* Such as "2 commits, 3 changed files (1 deleted) and 1 ignored file". */
const char *describe_briefly(const struct review *review);
/* The members "commits", "refs", "files" and "problems", without braces. */
void describe_write_json(struct json_writer *json, const struct review *review);
const char *describe_count(struct arena *arena, size_t count, const char *noun);
/* Why a part of a repository cannot be accepted, or NULL. */
const char *describe_problem(struct copy *copy, const struct history *history);
/* The path of the repository's .git folder, in the tree. */
const char *describe_git_folder(struct copy *copy, const struct history *history);
/* Prints a line for each thing in a git folder that `accept` does not bring. */
void describe_print_notes(const struct review *review);
/* Prints the names, up to a limit and each once, after the heading; or nothing if there are none. */
void describe_print_paths(struct copy *copy, FILE *stream, const char *heading, const string_vector *paths);
