/* clang-format off */
/* Questions about the presets that need no policy. A preset is a YAML file in this folder, with these keys:
 *
 *   about     A few words for `netpolicy presets` and `credproxy init`.
 *   keys      The kinds of key that the service takes: `variables`, a `placeholder`, and perhaps an `auth` in
 *             place of the rules' own. key_search.h has the order in which they are looked for.
 *             A key may also have:
 *               file     Where another tool keeps it: `in_home`, a `folder_variable` that moves the file,
 *                        and its `field`. `if` has the values that other fields need if they are there.
 *                        `account` is the field with the value of {account}. With `renewal`, the key is a
 *                        login's JWT, and this is the advice once it has expired.
 *               command  A program that prints it. Messages call that `command_name`.
 *               how      How to get it into that file or program, for the error about a missing key.
 *               claims   Those of a made-up JWT, which is then the placeholder.
 *               files    Texts by their paths in the sandbox, with {key} for the placeholder.
 *               allow    Rules in place of the preset's.
 *             `access_key` and `session_token`, each like a key, are the other parts of one for SigV4.
 *   public    With no key the preset still works, for reading.
 *   mirrors   The tool whose settings name the values of {mirror} in a URL.
 *   git       A host whose SSH remotes go over HTTPS.
 *   env, ro   As under `sandbox`.
 *   passes    Variables of the caller's that the sandbox gets too.
 *   each      The values of {each} in a URL.
 *   allow     Rules, of which those with `auth` get the key. Under `access: read`, a rule that says
 *             `access: read` stays whole, one that says `write` is dropped, and any other keeps GET and HEAD.
 *             {repo} in a URL is each of the `repos`, or any. A rule that says `repos: all` is there only
 *             without them, and one that says `some` only with them. A rule that says `git: {}` or
 *             `graphql: {}` takes the policy's own; under `access: read` it stays whole if its bodies are
 *             then checked.
 *   with_image  Other presets, which it includes where the sandbox runs on an image.
 *   withholds What is refused unless the policy names it: groups, or the name of a preset that has them.
 *             Below each URL in `under`, a group has `paths` for any method, and `writes` for POST, PUT and
 *             PATCH. A segment also matches in any letter case, and with a suffix after a dot or a colon.
 *             `access: read` and `mirror_has: TEXT` are conditions. `slashes_in_ids` says that the server
 *             never takes %2F for a slash, so that the project "acme%2Fhooks" is not the hooks of "acme".
 *   withheld_fields  What is withheld in GraphQL: whole names of mutations, or of fields at any depth. */
/* clang-format on */
#pragma once

#include "base/memory.h"
#include "base/slice.h"
#include "conf/presets/built_in.h"

/* Whether --preset takes the word, as NAME or NAME:ACCESS. */
bool preset_is_named(struct slice word);
/* The static name of the preset that best allows a host, given in lower case, over HTTPS; or NULL. Mirrors
 * are not known. Any thread may ask. It is slow, since it parses each preset that mentions the domain, so use
 * it only to give advice. */
const char *preset_for_host(struct slice host);
